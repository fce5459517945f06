"""Each method's published settings and score, in pyribs' words. Both libraries are built from these."""

from dataclasses import dataclass, field, replace

from methods.problems import Arm, Sphere

GENERATIONS, POPULATION = 10_000, 36


@dataclass(frozen=True)
class Group:
    """So many emitters of one kind: "gaussian", "line", "es", "gradient" or "arborescence"."""

    kind: str
    count: int = 15
    sigma: float = 0.5
    ranker: str = "2imp"
    selection: str = "mu"
    restart: str | int = "no_improvement"
    more: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    groups: list[Group]
    published: tuple[float, float] | None = None
    """The mean and the SD of the QD score."""
    cells: str = "grid"
    judge: str | None = None
    """What gives each solution its status and value, if the cells alone do not."""
    problem: Sphere | Arm = field(default_factory=Sphere)
    active: int | None = None
    """The emitters that a bandit runs at a time."""
    generations: int = GENERATIONS

    @property
    def is_run_again(self):
        """The faults were in CMA-ES on the genes and in the filter rule for gradients.

        The density from scikit-learn ranks as the plain one does, and takes pyribs an hour.
        """
        first = self.groups[0]
        is_faulty = first.kind == "es" or first.selection == "filter"
        return is_faulty and self.judge != "kde_sklearn"

    @property
    def has_gradients(self):
        return self.groups[0].kind in ("gradient", "arborescence")


def es(ranker, selection="mu", restart="basic", *, count=15, sigma=0.5, **more):
    return Group("es", count, sigma, ranker, selection, restart, more)


def filtered(ranker, count=15):
    return es(ranker, "filter", "no_improvement", count=count)


GAUSSIAN, LINE = Group("gaussian"), Group("line", more={"line_sigma": 0.2})
MEGA = Group("arborescence", sigma=10, more={"grad_opt": "gradient_ascent", "lr": 1})
POOL = [*map(filtered, ("obj", "2rd", "2imp")), Group("line", sigma=0.01, more={"line_sigma": 0.1})]
OG = Group("gradient", more={"sigma_g": 0.5, "measure_gradients": False, "normalize_grad": False})
OMG = Group("gradient", sigma=0, more={"sigma_g": 10, "measure_gradients": True, "normalize_grad": True})

SPHERE_TABLE = {
    "map_elites": Recipe([GAUSSIAN], (416_112, 2_681)),
    "line_map_elites": Recipe([LINE], (491_014, 1_119)),
    "cvt_map_elites": Recipe([GAUSSIAN], (416_350, 3_942), "cvt"),
    "line_cvt_map_elites": Recipe([LINE], (490_335, 4_819), "cvt"),
    "me_map_elites": Recipe(POOL, (533_478, 15_042), active=15),
    "cma_me_imp": Recipe([filtered("2imp")], (456_678, 2_882)),
    "cma_me_imp_mu": Recipe([es("2imp", restart="no_improvement")], (498_464, 2_215)),
    "cma_me_basic": Recipe([es("2imp")], (398_192, 10_174)),
    "cma_me_rd": Recipe([filtered("2rd")], (458_404, 2_739)),
    "cma_me_rd_mu": Recipe([es("2rd", restart="no_improvement")], (512_693, 4_070)),
    "cma_me_opt": Recipe([es("obj")], (57_518, 3_043)),
    "cma_me_mixed": Recipe([filtered("2rd", 7), filtered("2imp", 8)], (458_827, 2_359)),
    "og_map_elites": Recipe([OG], (387_800, 2_761)),
    "omg_mega": Recipe([OMG], (753_681, 4)),
    "cma_mega": Recipe([MEGA], (753_835, 2)),
    "cma_mega_adam": Recipe([replace(MEGA, more={"grad_opt": "adam", "lr": 0.002})], (753_880, 2)),
    "cma_mae": Recipe([es("imp")], (633_369, 1_504), judge="thresholds"),
    "cma_maega": Recipe(
        [replace(MEGA, ranker="imp", selection="filter", restart="basic")], (753_835, 4), judge="thresholds"
    ),
    "ns_cma": Recipe([es("nov")], (154_937, 10_344), judge="novelty"),
    "nslc": Recipe([filtered("nslc")], (509_331, 2_566), judge="competition"),
    "nslc_cma_imp": Recipe([filtered("2imp")], (537_892, 3_242), judge="competition"),
    "dds": Recipe([es("density", sigma=1.5)], (344_448, 40_154), judge="kde"),
    "dds_kde_sklearn": Recipe([es("density", sigma=1.5)], (325_402, 36_204), judge="kde_sklearn"),
    "dms": Recipe([es("imp")], (700_777, 8_525), judge="discount"),
}

ARM = "cma_mega, arm of 1,000 genes"
HARDER = {
    ARM: Recipe([replace(MEGA, count=1, sigma=0.05)], (741_800, 0), problem=Arm()),
    "dms, ten measures": Recipe(
        [es("imp", restart=100)], (640_950, 0), "cvt", "discount", problem=Sphere(measures=10)
    ),
}

_LARGE = {"judge": "thresholds", "problem": Sphere(1000), "generations": 1000}
UNPUBLISHED = {
    "sep_cma_mae": Recipe([es("imp", es="sep_cma_es")], **_LARGE),
    "lm_ma_mae": Recipe([es("imp", es="lm_ma_es")], **_LARGE),
    "openai_mae": Recipe([es("imp", es="openai_es", es_kwargs={"lr": 0.25})], **_LARGE),
    "dns": Recipe([LINE], judge="dominance", generations=1000),
    "sliding_boundaries": Recipe([LINE], judge="sliding", generations=100),
}

RECIPES = SPHERE_TABLE | HARDER | UNPUBLISHED
WITH_FAULT = "cma_mae", "cma_me_basic"
"""The rows that the fault in the rank-one update costs most."""
