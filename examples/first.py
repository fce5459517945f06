import qdfast as qd


def evaluate(x):  # a batch of solutions in, their objectives and measures out
    return -x.var(axis=1), x[:, :2] - x[:, 2:4]


search = qd.map_elites(evaluate, bounds=[(0, 1)] * 10, ranges=[(-1, 1)] * 2, seed=0)
qd.plot.heatmap(search.archive).figure.savefig("heatmap.png")
