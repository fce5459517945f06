"""Makes the runs that a study still lacks, and keeps each result in a file of its own."""

from collections.abc import Callable
from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path

from qdfast import storage
from qdfast._base import checks
from qdfast._base.progress import progress_bar
from qdfast.experiments.options import StudyOptions
from qdfast.experiments.runs.folder import claimed, read_settings
from qdfast.experiments.studies import damage, expansion, feature_maps, reconstruction
from qdfast.experiments.studies.study import Run
from qdfast.experiments.studies.workers import cluster, local_pool
from qdfast.storage import State

STUDIES = {
    "reconstruction": reconstruction.STUDY,
    "expansion": expansion.STUDY,
    "feature-maps": feature_maps.STUDY,
    "damage": damage.STUDY,
}
MAX_REPEATS = 1000
_KIND = "study run"


def conduct(
    name: str,
    out: Path,
    options: StudyOptions,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    reuse: Path | None = None,
    device: str = "auto",
    say: Callable[[str], None],
) -> list[str]:
    """Returns the names of the runs that failed."""
    study, preset, seed = STUDIES[name], options.preset, checks.seed(options.seed)
    repeats = checks.integer(
        "repeats", study.repeats[preset] if options.repeats is None else options.repeats, 1, MAX_REPEATS
    )
    if workers is not None and scheduler is not None:
        raise ValueError("give --workers or --scheduler, not both")
    workers = None if workers is None else checks.integer("workers", workers, 1, 1024)
    _check_device(name, device, is_local=scheduler is None)
    placement = {"device": device} if study.takes_device else {}
    if reuse is not None:
        read_settings(reuse)
    sizes = {} if options.width is None else {"width": options.width}
    settings = {"study": name, "preset": preset, "repeats": repeats, "seed": seed} | sizes
    runs, failed = _planned(settings), []
    with claimed(out, "study", settings, may_grow="repeats"):
        waiting = []
        for run in runs:
            if read_result(out, run) is None:
                if reuse and (result := read_result(reuse, run)):
                    write_result(out, run, result)
                else:
                    waiting.append(run)
        say(f"{len(runs) - len(waiting)} of {len(runs)} runs are finished")
        if not waiting:
            return []
        with cluster(scheduler) if scheduler else local_pool(workers, len(waiting)) as (submit, count):
            work = sum(run.work for run in waiting)
            if preset == "paper":
                unit = submit(study.probe, {"preset": preset} | sizes | placement).result()
                seconds = unit * work / min(count, len(waiting))
                say(f"the rest will take roughly {_duration(seconds)} on {count} workers")
            waiting.sort(key=lambda run: -run.work)  # short runs last, to even out the end
            futures = {submit(run.function, run.arguments | placement): run for run in waiting}
            with progress_bar(study.title, work, True) as update:
                done = 0.0
                update(done, f"0 of {len(waiting)} runs")
                for number, future in enumerate(as_completed(futures), 1):
                    run = futures.pop(future)
                    try:
                        result = future.result()
                    except Exception as error:
                        failed.append(run.name)
                        say(f"run {run.name} failed: {type(error).__name__}: {error}")
                    else:
                        write_result(out, run, result)
                    done += run.work
                    update(done, f"{number} of {len(waiting)} runs")
    return failed


def read_results(folder: Path, settings: State) -> list[State]:
    """Each run's name, arguments and result, for a finished study."""
    runs = _planned(settings)
    found = [(run, read_result(folder, run)) for run in runs]
    if missing := [run.name for run, result in found if result is None]:
        raise ValueError(
            f"{folder} lacks {len(missing)} of {len(runs)} runs, such as {missing[0]}; run the study again"
        )
    return [{"run": run.name, **run.arguments, **result} for run, result in found if result]


def read_result(folder: Path, run: Run) -> State | None:
    """None if the run is not there. A damaged file raises, so that nothing is overwritten unasked."""
    try:
        with storage.reading(folder / "runs" / f"{run.name}.npz") as (kind, state):
            is_same = kind == _KIND and not storage.difference(state["arguments"], run.arguments)
            return dict(state["result"]) if is_same else None
    except FileNotFoundError:
        return None


def write_result(folder: Path, run: Run, result: State) -> None:
    storage.write(folder / "runs" / f"{run.name}.npz", _KIND, {"arguments": run.arguments, "result": result})


def _planned(settings: State) -> list[Run]:
    study = STUDIES[checks.choice("study", settings["study"], STUDIES)]
    repeats = checks.integer("repeats", settings["repeats"], 1, MAX_REPEATS)
    runs = study.runs(checks.choice("preset", settings["preset"], study.repeats), repeats, settings["seed"])
    if "width" not in settings:
        return runs
    if "width" not in runs[0].arguments:
        raise ValueError(f"the {settings['study']} study has no --width")
    from qdfast.autove.vae.architecture import MAX_WIDTH

    sizes = {"width": checks.integer("width", settings["width"], 1, MAX_WIDTH)}
    return [replace(run, arguments=run.arguments | sizes) for run in runs]


def _check_device(study: str, device: str, *, is_local: bool) -> None:
    """One error here saves one from every run. A cluster may have devices that this machine lacks."""
    if device in ("auto", "cpu"):
        return
    if not STUDIES[study].takes_device:
        raise ValueError(f"the {study} study trains no VAE, so it cannot use --device {device}")
    from qdfast.autove.vae.devices import device_name, working_device

    name = device_name(device)
    if is_local:
        working_device(name)


def _duration(seconds: float) -> str:
    if seconds < 2 * 3600:
        return f"{max(2, round(seconds / 60))} minutes"
    return f"{seconds / 3600:.0f} hours" if seconds < 3 * 86400 else f"{seconds / 86400:.0f} days"
