"""The benchmarks in NumPy, with gradients. Both libraries get these same functions."""

from dataclasses import dataclass

import numpy as np

REACH, OPTIMUM = 5.12, 2.048


@dataclass(frozen=True)
class Sphere:
    """Each measure sums one block of the genes."""

    genes: int = 100
    measures: int = 2

    @property
    def ranges(self):
        return [(-REACH * self.genes / self.measures, REACH * self.genes / self.measures)] * self.measures

    def __call__(self, solutions):
        shifted, far = solutions - OPTIMUM, np.abs(solutions) > REACH
        objective = 100 - 100 * np.einsum("ij,ij->i", shifted, shifted) / (
            self.genes * (REACH + OPTIMUM) ** 2
        )
        counted = solutions.copy()
        counted[far] = REACH / solutions[far]
        return objective, counted.reshape(len(solutions), self.measures, -1).sum(axis=2)

    def jacobian(self, solutions):
        """As in the published runs, the objective's gradient is that of the plain sum of squares."""
        far, blocks = np.abs(solutions) > REACH, np.eye(self.measures).repeat(self.genes // self.measures, 1)
        slopes = np.ones_like(solutions)
        slopes[far] = -REACH / solutions[far] ** 2
        return np.concatenate([-2 * (solutions - OPTIMUM)[:, None], slopes[:, None] * blocks], axis=1)


@dataclass(frozen=True)
class Arm:
    """Links of unit length. The objective wants equal angles, and the measures are the tip's position."""

    genes: int = 1000
    measures = 2

    @property
    def ranges(self):
        return [(-self.genes, self.genes)] * 2

    def __call__(self, solutions):
        turns = solutions.cumsum(axis=1)
        tip = np.column_stack([np.cos(turns).sum(axis=1), np.sin(turns).sum(axis=1)])
        return 100 - 100 * solutions.var(axis=1), tip

    def jacobian(self, solutions):
        turns = solutions.cumsum(axis=1)
        of_links = np.stack([-np.sin(turns), np.cos(turns)], axis=1)
        of_objective = -200 / self.genes * (solutions - solutions.mean(axis=1, keepdims=True))
        return np.concatenate([of_objective[:, None], of_links[..., ::-1].cumsum(axis=2)[..., ::-1]], axis=1)
