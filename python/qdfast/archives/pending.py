"""Holds the place of an archive until the first result has told the number of measures."""

from collections.abc import Mapping
from typing import Self

from qdfast.archives.base import Archive
from qdfast.archives.choosing import CHOOSABLE, archive_for
from qdfast.storage import State


class PendingArchive(Archive):
    """It takes only failures. A search's settings stay this archive's, so that its script can resume it."""

    kind = "pending archive"

    def __init__(self, shared: State, sizes: State) -> None:
        """The arguments are the last two of `archive_for`."""
        # The real archive will refuse what this one does, but now no evaluation has been spent.
        stand_in = self.stand_in = archive_for(1, shared, sizes | ({"cells": 1} if "cells" in sizes else {}))
        forms = stand_in.objective_form, stand_in.measure_form
        settings = stand_in.settings
        super().__init__(
            stand_in.solution_dim,
            *forms,
            settings["qd_score_offset"],
            settings["extra_fields"],
            0,
            stand_in.learning_rate,
        )
        self.store, self.noisy = stand_in.store, stand_in.noisy
        self._shared, self.planned_sizes = {name: settings[name] for name in shared}, sizes
        self.chosen: Archive | None = None

    @property
    def cells(self) -> int:
        return 1

    @property
    def like_real(self) -> Archive:
        return self.stand_in

    @property
    def is_plain(self) -> bool:
        return False

    @property
    def settings(self) -> State:
        return self._shared | {"sizes": self.planned_sizes}

    def choose(self, measures: int | Mapping[str, None]) -> Archive:
        """Make the real archive, for this number of measures or these names."""
        chosen = archive_for(measures, self._shared, self.planned_sizes)
        chosen.take_solution_form(self.solution_form)
        counts = {"failures": self.totals.failures, "infeasible": self.totals.infeasible}
        chosen.set_state(chosen.get_state() | counts)
        self.chosen = chosen
        return chosen

    def get_state(self) -> State:
        if self.chosen is None:
            return super().get_state() | {"chosen": None}
        return {"settings": self.settings, "chosen": {"kind": self.chosen.kind, **self.chosen.get_state()}}

    @classmethod
    def from_state(cls, state: State) -> Self:
        shared = dict(state["settings"])
        archive = cls(shared, shared.pop("sizes"))
        archive.set_state(state)
        return archive

    def set_state(self, state: State) -> None:
        if not (saved := state["chosen"]):
            super().set_state(state)
            return
        self.chosen = CHOOSABLE[saved["kind"]].from_state(saved)
        if self.solution_form.settings is None:
            self.take_solution_form(self.chosen.solution_form)
        else:  # the search's own form has its codec, and its order of names
            self.chosen.solution_form = self.solution_form
            self.chosen.set_state(saved)
