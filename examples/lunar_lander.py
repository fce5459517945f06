"""Linear controllers for Gymnasium's LunarLander that differ in where and how fast they touch down.

Stop it at any time: the same command goes on from its checkpoint. Needs `pip install "gymnasium[box2d]"`.
"""

import argparse
import os
from pathlib import Path

import gymnasium
import numpy as np

import qdfast as qd

ACTIONS, OBSERVATIONS = 4, 8
TERRAIN = 52  # the same moon for every controller, so that their scores compare


def fly(solution: np.ndarray) -> tuple[float, tuple[float, float]]:
    """The total reward, and the position and vertical speed at the first contact or else at the end."""
    weights, total, contact = solution.reshape(ACTIONS, OBSERVATIONS), 0.0, None
    with gymnasium.make("LunarLander-v3", disable_env_checker=True) as moon:
        state, _ = moon.reset(seed=TERRAIN)
        ended = timed_out = False
        while not (ended or timed_out):
            approach = state[0], state[3]
            state, reward, ended, timed_out, _ = moon.step(int((weights @ state).argmax()))
            total += float(reward)
            if contact is None and state[6:].any():
                contact = approach
    return total, contact or approach


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/lunar_lander"))
    parser.add_argument("--generations", type=int, default=150)
    options = parser.parse_args()

    search = qd.cma_me(
        qd.one_at_a_time(fly),
        x0=np.zeros(ACTIONS * OBSERVATIONS),
        sigma=1.0,
        ranges=[(-1, 1), (-2.5, 0)],
        dims=(40, 40),
        qd_score_offset=-600,
        batch_size=150,
        generations=options.generations,
        seed=0,
        workers=os.cpu_count(),
        checkpoint=options.out / "checkpoint.npz",
        progress=True,
    )
    ax = qd.plot.heatmap(
        search, labels=["position at touchdown", "vertical speed at touchdown"], vmin=-300, vmax=300
    )
    ax.set_title("Total reward of each controller")
    ax.figure.savefig(options.out / "heatmap.png")
    print(search.archive)
    print(f"Wrote {options.out / 'heatmap.png'}")


if __name__ == "__main__":
    main()
