"""Write api.md from the docstrings. `make api-docs` runs this, and a test checks that the page is current."""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import qdfast as qd
from qdfast.archives import CellArchive, DistanceArchive
from qdfast.archives.extents import Extents
from qdfast.emitters import VariationEmitter
from qdfast.emitters.evolving import EvolvingEmitter

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "One call": "illuminate map_elites cma_me cma_mae voronoi_elites cma_mega cma_maega discount_search "
    "novelty_search dominated_novelty auto_voronoi_elites meta_evolve",
    "Archives": "Archive CellArchive GridArchive CVTArchive DistanceArchive VoronoiArchive "
    "ProximityArchive DNSArchive SlidingBoundariesArchive CustomArchive Extents",
    "Emitters": "VariationEmitter GaussianEmitter IsoLineEmitter LatticeEmitter EvolvingEmitter CMAEmitter "
    "GradientCMAEmitter GradientEmitter GaussianProcessEmitter NetworkEmitter NeighbourEmitter ObjectEmitter "
    "Emitter Strategy Ranker DensityRanker DiscountRanker Space Results",
    "The form of a problem": "Real Integer Choice Result with_jacobian",
    "Search": "Search Batch GainScheduler BanditScheduler Scheduler one_at_a_time load "
    "CheckpointError set_num_threads get_num_threads",
    "Afterwards": "predict_map rescore compare cqd_score hypervolume",
    "AutoVE": "AutoVE VAE pure_diversity read_images write_images",
    "Meta-evolution": "MetaEvolution FeatureMap Database select_cover",
    "Plots": "plot",
    "Problems": "problems shapes arm",
}
INTERNAL = {
    *("get_state", "set_state", "from_state", "identity", "settings", "count", "index", "form"),
    *("own_class", "totals", "apply_rule", "operator", "snap", "rows"),
    *(
        "share_reference",
        "qd_score",
    ),
    *("draw_parents", "operator_on_reals", "numbers", "values", "ends", "added"),
    *("ask_for", "propose", "forget", "expect", "scattered", "without_repeats", "join", "allot"),
    *("like_real", "core_scale", "start_instances", "is_changed", "has_own_methods", "rounded"),
}
INTERFACES = {"Emitter", "Ranker", "Scheduler"}
"""Users write every method of these."""
ABSTRACT = {
    "Archive",
    "CellArchive",
    "DistanceArchive",
    "VariationEmitter",
    "EvolvingEmitter",
    "Ranker",
    "Emitter",
    "Scheduler",
    "Space",
    "Results",
    "Extents",
    "CheckpointError",
}
UNEXPORTED = {
    cls.__name__: cls for cls in (CellArchive, DistanceArchive, Extents, VariationEmitter, EvolvingEmitter)
}


def signature(function: Any) -> str:
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return re.sub(r"=\(Damage.*\)(?=\))", "=TEST_DAMAGES", str(inspect.Signature(plain)))


def prose(item: Any) -> str:
    """The docstring, with its arguments as a list."""
    text, _, arguments = inspect.cleandoc(item.__doc__ or "").partition("Args:\n")
    entries = re.split(r"^    (?=\w+: )", arguments, flags=re.MULTILINE)[1:]
    return text + "\n".join("- `{}`: {}".format(*" ".join(entry.split()).split(": ", 1)) for entry in entries)


def describe(name: str, item: Any) -> Iterator[str]:
    if inspect.ismodule(item):
        for member in item.__all__:
            if callable(getattr(item, member)):
                yield from describe(f"{name}.{member}", getattr(item, member))
        return
    yield f"### {name}"
    if name not in ABSTRACT:
        yield f"`{name}{signature(item)}`"
    yield prose(item)
    for member, value in vars(item).items() if inspect.isclass(item) else ():
        is_method = inspect.isfunction(value)
        is_public = member[0] != "_" and (member not in INTERNAL or name in INTERFACES)
        is_repeated = not getattr(value, "__doc__", None) and hasattr(item.__base__, member)
        if is_public and not is_repeated and (is_method or isinstance(value, property)):
            yield f"**`{member}{signature(value) if is_method else ''}`** {prose(value)}".strip()


def text() -> str:
    parts = [
        "# API reference",
        "Made from the docstrings by `make api-docs`. Every name is under `import qdfast as qd`. Archives, "
        "searches, both systems, VAEs, feature maps and databases also have `save(path)`.",
    ]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name in names.split():
            parts += describe(name, UNEXPORTED.get(name) or getattr(qd, name))
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8")
