"""How many epochs does the paper's training need? Some runs of the reconstruction study, at its 3,000.

A run takes about twenty minutes on one core. With a GPU, run the whole study at `--preset paper`.
"""

import argparse
import sys

import numpy as np

from qdfast._base.allocator import keep_freed_memory
from qdfast.experiments.studies import reconstruction
from timing import print_table

STRIDE = 17
"""Through the study's 60 runs. It changes the task, the base shape and the latent size at each step."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    keep_freed_memory()
    planned, rows = reconstruction.runs("paper", 1, 0), []
    for number in range(options.first, options.first + options.runs):
        run = planned[STRIDE * number % len(planned)]
        result = run.function(**run.arguments)
        best = np.minimum.accumulate(result["reconstruction"] + 4 * result["kl"])
        losses = [f"{best[epoch - 1]:.1f}" for epoch in (100, 500, 1000, 3000)]
        rows.append([run.name, *losses, str(result["epochs_to_converge"])])
        print(*rows[-1], file=sys.stderr)
    print_table(["Run", "Best loss by epoch 100", "500", "1,000", "3,000", "Epochs to within 5%"], rows)
