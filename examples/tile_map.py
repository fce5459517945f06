"""Levels of a maze game, over their length and their walls. It goes on after a kill."""

import numpy as np
from scipy import ndimage

import qdfast as qd


def mutate(walls, rng):
    row, column = rng.integers(len(walls), size=2)
    walls[row : row + rng.integers(1, 3), column : column + rng.integers(1, 3)] = rng.random() < 0.5
    walls[0, 0] = walls[-1, -1] = False  # the start and the goal
    return walls


def play(walls):
    reached, steps = np.zeros_like(walls), 0
    reached[0, 0] = True
    while not reached[-1, -1]:
        if ((further := ndimage.binary_dilation(reached) & ~walls) == reached).all():
            return qd.Result(None, None, violation=len(walls) * 2 - np.argwhere(reached).sum(axis=1).max())
        reached, steps = further, steps + 1
    symmetry = (walls == walls[::-1, ::-1]).mean()
    return qd.Result(symmetry, {"steps": steps, "walls": walls.sum()})


if __name__ == "__main__":
    options = {"dims": (12, 12), "evaluations": 10_000, "checkpoint": "levels.npz", "seed": 0}
    levels = qd.map_elites(qd.one_at_a_time(play), initial=[np.zeros((9, 9), bool)], mutate=mutate, **options)
    longest = max(levels.archive, key=lambda elite: (elite["steps"], elite["objective"]))
    print(f"{len(levels.archive)} levels. The longest takes {longest['steps']:.0f} steps:")
    print("\n".join("".join("#" if wall else "." for wall in row) for row in longest["solution"]))
