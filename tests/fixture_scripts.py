"""The scripts that made the stored files, and how each file goes on from where it was saved."""

from functools import partial

import numpy as np

import qdfast as qd
from small_forms import Problem, crossover, mutate
from small_problems import ARCHIVES, BOUNDS, EVERY_METHOD, Shrinking, area, bowl, boxes, mixed_search

IMAGES = boxes(np.random.default_rng(0).random((20, 2)))
POINTS = np.random.default_rng(1).uniform(-1, 1, (40, 4))


def count_elites(elites):
    return len(elites["objective"])


def search(until=3, **running):
    return mixed_search("annealed").run(bowl, until=until, **running)


def meta(evaluations=3000, **running):
    sizes = {"dims": (4, 4), "initial": 50, "capacity": 80, "generations_per_map": 1, "seed": 0}
    return qd.meta_evolve(
        bowl, count_elites, bounds=BOUNDS, ranges=BOUNDS[:2], evaluations=evaluations, **sizes, **running
    )


def autove(generations=2, **running):
    sizes = {"capacity": 8, "batch_size": 4, "generations": generations, "seed": 0}
    return qd.auto_voronoi_elites(
        area, render=boxes, bounds=[(0.1, 1)] * 2, measures="pixels", **sizes, **running
    )


FORMS = {
    "named": Problem(["named", "learned", "minimize", "constrained", "noisy", "fields"]),
    "objects": Problem(["objects", "cosine", "several"]),
}


def with_forms(name, evaluations=100, **running):
    return FORMS[name].run(evaluations=evaluations, **running)


LONGER_RUNS = {"search": (search, 7), "meta": (meta, 8050), "autove": (autove, 6)}
LONGER_RUNS |= {name: (partial(with_forms, name), 200) for name in FORMS}
"""Each script that takes `checkpoint=`, with a larger budget."""


def counts(solutions):
    return solutions[:, 2], np.floor(solutions[:, :2])


_SIX = {"bounds": [(-1, 1)] * 6, "seed": 0}
ONE_CALL_SCRIPTS = {
    "grid": partial(
        qd.map_elites, counts, bounds=[(0, 100)] * 3, ranges=[(0, 100)] * 2, dims=(50, 8), seed=0
    ),
    "cvt": partial(qd.cma_mae, lambda x: (bowl(x)[0], x), ranges=[(-1, 1)] * 6, cells=20, **_SIX),
    "voronoi": partial(qd.voronoi_elites, bowl, measure_dim=2, capacity=20, **_SIX),
}
"""With `evaluations=500`, 0.1.0 wrote the files in `format-1/one-call` from these."""


STORED_METHODS = (
    "bandit",
    "novelty",
    "density",
    "discount",
    "dns",
    "sliding",
    "cma-maega",
    "og",
    "lm-ma",
    "openai",
)
"""Those of `EVERY_METHOD` that have a file in `format-2/methods`."""


def with_method(name):
    return qd.Search(**EVERY_METHOD[name](), bounds=BOUNDS, seed=0)


def stored_objects():
    for kind in ARCHIVES:
        filling = mixed_search(kind, extra_fields={"twice": (4, np.float32)})
        yield f"archive-{kind}", filling.run(lambda x: (*bowl(x), {"twice": 2 * x}), 3).archive
    (asked := search()).ask()
    evolved = meta()
    yield from {"search": asked, "meta": evolved, "autove": autove()}.items()
    yield from {"database": evolved.database, "feature-map": evolved.feature_map}.items()
    yield from ((name, with_forms(name)) for name in FORMS)
    yield "vae", qd.VAE(latent_dim=2).fit(IMAGES, epochs=2)


def outcome(run):
    history = getattr(run, "search", run).history
    numeric = {name: column for name, column in run.archive.data().items() if column.dtype != object}
    return numeric | {f"history {name}": column for name, column in history.items()}


def load(path, name=None):
    parts = {"objects": {"mutate": mutate, "crossover": crossover}, "search": {"emitters": [Shrinking()]}}
    return qd.load(path, **parts.get(name or path.stem, {}))


def continue_by_loading(path):
    """Load a file, use it further, and return the arrays that this gives."""
    loaded = load(path)
    budget = LONGER_RUNS.get(path.stem, (None, None))[1]
    match path.stem:
        case "search":
            return outcome(loaded.run(bowl, until=budget))
        case "meta":
            return outcome(loaded.run(bowl, count_elites, evaluations=budget))
        case "autove":
            return outcome(loaded.run(area, render=boxes, generations=budget))
        case "named" | "objects":
            return outcome(loaded.run(qd.one_at_a_time(FORMS[path.stem].evaluate_one), evaluations=budget))
        case "vae":
            exact = qd.VAE.from_state(loaded.get_state() | {"precision": "float32", "device": "cpu"})
            return {"latents": exact.encode(IMAGES), "decoded": exact.decode(np.eye(2))}
        case "database":
            loaded.add(POINTS, *bowl(POINTS))
            return loaded.data()
        case "feature-map":
            return {"measures": loaded(POINTS[:, :2])}
        case _:
            added = loaded.add(POINTS, *bowl(POINTS), twice=2 * POINTS)
            return added | loaded.data() | {"sampled": loaded.sample_elites(5)["solution"]}
