"""The command line. Each command imports what it needs, so that `--help` is quick."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from qdfast._base.allocator import keep_freed_memory
from qdfast._base.version import __version__
from qdfast.experiments.options import AutoVEOptions, ChangeableOptions, MetaOptions, StudyName, StudyOptions

app = App(
    name="qdfast",
    help="Quality-diversity optimisation. Run a command again on the same folder to resume it.",
    version=__version__,
    suppress_keyboard_interrupt=False,
)
_FLAT = Parameter(name="*")


@app.command
def autove(
    images: Path | None = None,
    *,
    out: Path,
    options: Annotated[AutoVEOptions, _FLAT] = AutoVEOptions(),
    changeable: Annotated[ChangeableOptions, _FLAT] = ChangeableOptions(),
    device: str = "auto",
) -> None:
    """Find new shapes like those in a folder, with AutoVE.

    Args:
        images: A folder of examples. Without one, the paper's spline shapes are searched.
        out: The folder for the results.
        device: Where the VAE runs: cpu, cuda, mps, or auto for the best that works.
    """
    from qdfast.experiments.runs.autove import run

    keep_freed_memory()
    # Torch's threads otherwise spin so long that training crawls whenever another process shares the cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    out = _settled(out)
    _tell(run(out, images, options, changeable, device), out)


@app.command
def meta(*, out: Path, options: Annotated[MetaOptions, _FLAT] = MetaOptions()) -> None:
    """Evolve a repertoire for a robot arm that may be damaged.

    Args:
        out: The folder for the results.
    """
    from qdfast.experiments.runs.meta import run

    out = _settled(out)
    _tell(run(out, options), out)


@app.command
def study(
    name: StudyName,
    /,
    *,
    out: Path,
    options: Annotated[StudyOptions, _FLAT] = StudyOptions(),
    workers: int | None = None,
    scheduler: str | None = None,
    reuse: Path | None = None,
    device: str = "auto",
) -> None:
    """Repeat an experiment of one of the papers, and judge its claims.

    Args:
        name: reconstruction and expansion are AutoVE's; feature-maps and damage are meta-evolution's.
        out: The folder for the results.
        workers: Local processes; one a core by default, up to 8.
        scheduler: The address of a Dask scheduler to use instead.
        reuse: Another study's folder, whose finished runs are taken where they are the same.
        device: Where the VAEs run, as in `qdfast autove`. It may differ each time that a study is taken up.
    """
    from qdfast.experiments.reports import write_report
    from qdfast.experiments.studies import conduct

    out, reuse = _settled(out), reuse and _settled(reuse)
    failed = conduct(
        name, out, options, workers=workers, scheduler=scheduler, reuse=reuse, device=device, say=say
    )
    if failed:
        raise RuntimeError(f"{len(failed)} runs failed; the same command tries them again")
    _tell(write_report(out), out)


@app.command
def report(folder: Path, /) -> None:
    """Write report.html for a run or a study, with its figures and tables beside it.

    Args:
        folder: The --out of that run or study.
    """
    from qdfast.experiments.reports import PAGE, write_report

    folder = _settled(folder)
    write_report(folder)
    print(f"Wrote {folder / PAGE}")


def say(message: str) -> None:
    print("qdfast:", *message.split(), file=sys.stderr)


def _settled(folder: Path) -> Path:
    """Where the folder is now, since an --objective may change the working folder."""
    from qdfast._base import checks

    return checks.path("the folder", folder).absolute()


def _tell(summary: Mapping[str, object], out: Path) -> None:
    for name, value in summary.items():
        print(f"{name}: {value:.6g}" if isinstance(value, float) else f"{name}: {value}")
    files = sorted(path.name for path in out.iterdir() if not path.name.startswith("."))
    print(f"In {out}: {', '.join(files)}")
