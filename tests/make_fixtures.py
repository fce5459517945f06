"""Write one small file of each kind, for a new format version. Files that exist are never replaced."""

from pathlib import Path

import numpy as np

import qdfast as qd
from problems import ARCHIVES, BOUNDS, area, bowl, boxes, mixed_search
from qdfast.storage import FORMAT_VERSION
from qdfast.studies import STUDIES, conductor


def objects():
    for kind in ARCHIVES:
        search = mixed_search(kind, extra_fields={"twice": (4, np.float32)})
        yield f"archive-{kind}", search.run(lambda x: (*bowl(x), {"twice": 2 * x}), 3).archive
    search = mixed_search("annealed").run(bowl, 3)
    search.ask()
    yield "search", search
    sizes = {"dims": (4, 4), "initial": 50, "capacity": 80, "generations_per_map": 1, "seed": 0}
    meta = qd.meta_evolve(
        bowl,
        lambda elites: len(elites["objective"]),
        bounds=BOUNDS,
        ranges=BOUNDS[:2],
        evaluations=3000,
        **sizes,
    )
    yield from {"meta": meta, "database": meta.database, "feature-map": meta.feature_map}.items()
    sizes = {"capacity": 8, "batch_size": 4, "generations": 2, "seed": 0}
    yield (
        "autove",
        qd.auto_voronoi_elites(area, render=boxes, bounds=[(0.1, 1)] * 2, measures="pixels", **sizes),
    )
    yield "vae", qd.VAE(latent_dim=2).fit(boxes(np.random.default_rng(0).random((20, 2))), epochs=2)


if __name__ == "__main__":
    for name, stored in objects():
        if not (path := Path(__file__).parent / "data" / f"format-{FORMAT_VERSION}" / f"{name}.npz").exists():
            stored.save(path)
    if not (folder := path.with_name("study")).exists():
        run = next(run for run in STUDIES["damage"].runs("quick", 1, 0) if run.name == "random-0")
        conductor.write_result(folder, run, run.function(**run.arguments))
