"""The report of a study."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

from qdfast.experiments.runs.folder import SUMMARY, write_figure, write_json
from qdfast.experiments.studies import STUDIES, read_results
from qdfast.explorer.page import write_page
from qdfast.storage import State
from qdfast.storage.tables import column_names, write_csv


def report_study(folder: Path, settings: State) -> State:
    results = read_results(folder, settings)
    study = STUDIES[settings["study"]]
    claims = [asdict(claim) for claim in study.claims(results)]
    runs, captions = [_numbers(result) for result in results], {}
    for picture in study.pictures(results):
        write_figure(folder / f"{picture.name}.png", picture.figure)
        captions[picture.name] = picture.caption
    write_csv(folder / "claims.csv", claims)
    write_csv(folder / "runs.csv", runs)
    curves = [
        {"run": result["run"], "curve": name, "point": point, "value": value}
        for result in results
        for name, values in result.items()
        if getattr(values, "ndim", 0) == 1
        for point, value in enumerate(values.tolist())
    ]
    if curves:
        write_csv(folder / "curves.csv", curves)
    summary: State = {"runs": len(runs), **Counter(claim["verdict"] for claim in claims)}
    write_json(folder / SUMMARY, summary | {"claims": claims})
    write_page(
        folder,
        title=f"{study.title} study",
        notes=[f"From {study.source}.", *study.notes, *study.measured_notes(results)],
        claims=claims,
        captions=captions,
        settings=settings,
        runs=runs,
        run_columns=column_names(runs),
    )
    return summary


def _numbers(result: State) -> State:
    """Its single values, those of nested results too."""
    flat: State = {}
    for name, value in result.items():
        if isinstance(value, dict):
            flat |= {f"{name} {key}": inner for key, inner in _numbers(value).items()}
        elif isinstance(value, str | int | float):
            flat[name] = value
    return flat
