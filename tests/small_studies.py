"""The real studies, with budgets of seconds."""

from dataclasses import replace

from qdfast.experiments.studies import STUDIES

SMALL = {"budget": 150_000, "epochs": 2, "generations": 2}


def shrink(monkeypatch, name, keep=lambda run: True):
    study = STUDIES[name]

    def runs(*settings):
        return [
            replace(run, arguments={key: SMALL.get(key, value) for key, value in run.arguments.items()})
            for run in study.runs(*settings)
            if keep(run)
        ]

    monkeypatch.setitem(STUDIES, name, replace(study, runs=runs))
