"""Golinski's speed reducer: trade its weight against the stress in its first shaft, for each size of gear.

Seven variables, one of them an integer, must keep eleven constraints.

python examples/speed_reducer.py
"""

import numpy as np

import qdfast as qd

BOUNDS = {  # in centimetres
    "face width": (2.6, 3.6),
    "module": (0.7, 0.8),
    "teeth": qd.Integer(17, 28),
    "length 1": (7.3, 8.3),
    "length 2": (7.3, 8.3),
    "diameter 1": (2.9, 3.9),
    "diameter 2": (5.0, 5.5),
}


def analyse(gearboxes):
    """The weight, the stress in the first shaft, and how far each constraint is broken."""
    width, module, teeth, length_1, length_2, shaft_1, shaft_2 = (gearboxes[name] for name in BOUNDS)
    weight = (
        0.7854 * width * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
        - 1.508 * width * (shaft_1**2 + shaft_2**2)
        + 7.4777 * (shaft_1**3 + shaft_2**3)
        + 0.7854 * (length_1 * shaft_1**2 + length_2 * shaft_2**2)
    )
    pitch = module * teeth
    stress_1 = np.sqrt((745 * length_1 / pitch) ** 2 + 16.9e6) / (0.1 * shaft_1**3)
    stress_2 = np.sqrt((745 * length_2 / pitch) ** 2 + 157.5e6) / (0.1 * shaft_2**3)
    loads = [  # each as a share of its limit
        27 / (width * module * pitch),  # the teeth bend
        397.5 / (width * pitch**2),  # and wear
        1.93 * length_1**3 / (pitch * shaft_1**4),  # the shafts sag
        1.93 * length_2**3 / (pitch * shaft_2**4),
        stress_1 / 1100,
        stress_2 / 850,
        pitch / 40,  # the proportions
        5 * module / width,
        width / (12 * module),
        (1.5 * shaft_1 + 1.9) / length_1,
        (1.1 * shaft_2 + 1.9) / length_2,
    ]
    return weight, stress_1, np.column_stack(loads) - 1


def evaluate(gearboxes):
    weight, stress, violation = analyse(gearboxes)
    size = {"pinion diameter": gearboxes["module"] * gearboxes["teeth"]}
    return qd.Result({"weight": weight, "stress": stress}, size, violation=violation)


if __name__ == "__main__":
    search = qd.map_elites(
        evaluate,
        bounds=BOUNDS,
        objectives=["weight", "stress"],
        minimize=True,
        dims=[8],
        evaluations=30_000,
        seed=0,
    )
    search.archive.to_csv("gearboxes.csv")
    qd.plot.fronts(search).figure.savefig("gearboxes.png")
    print(search.archive)
    print(
        f"Lightest: {search.archive.data('weight').min():.0f}; least stress: "
        f"{search.archive.data('stress').min():.0f}"
    )
