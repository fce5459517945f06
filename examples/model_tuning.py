"""Tune a scikit-learn classifier, and see the best one for each size and each time that it takes to train.

python examples/model_tuning.py --workers 2 --checkpoint models.npz
"""

import argparse
import pickle
import time

from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split

import qdfast as qd

TRAIN_X, TEST_X, TRAIN_Y, TEST_Y = train_test_split(*load_digits(return_X_y=True), random_state=0)
FORESTS = {"random forest": RandomForestClassifier, "extra trees": ExtraTreesClassifier}
BOUNDS = {
    "kind": qd.Choice(list(FORESTS)),
    "trees": qd.Integer(1, 100, log=True),
    "depth": qd.Integer(2, 16),
    "features": qd.Real(0.02, 1, log=True),
}


def train(trial):
    model = FORESTS[trial["kind"]](
        trial["trees"], max_depth=trial["depth"], max_features=trial["features"], random_state=0
    )
    started = time.process_time()
    model.fit(TRAIN_X, TRAIN_Y)
    costs = {"bytes": len(pickle.dumps(model)), "seconds": time.process_time() - started}
    return qd.Result(1 - model.score(TEST_X, TEST_Y), costs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=300)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--checkpoint")
    search = qd.map_elites(
        qd.one_at_a_time(train),
        bounds=BOUNDS,
        ranges={"bytes": qd.Real(log=True), "seconds": qd.Real(log=True)},  # both are learned
        dims=(10, 8),
        objectives=["error"],
        minimize=True,
        seed=0,
        **vars(parser.parse_args()),
    )
    search.archive.to_csv("models.csv")
    qd.plot.heatmap(search, vmax=0.3).figure.savefig("models.png")
    small = min(
        (elite for elite in search.archive if elite["bytes"] < 100_000), key=lambda elite: elite["error"]
    )
    for title, elite in ("Best", search.archive.best_elite), ("Best under 100 kB", small):
        print(
            f"{title}: {elite['error']:.1%} error, {elite['trees']} x {elite['kind']}, depth {elite['depth']}"
        )
