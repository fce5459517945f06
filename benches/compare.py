"""Race qdfast against its peers, after checking that both sides agree. `make bench` runs this."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

import kernel_races
import search_races
import vae_races
from qdfast import _core
from timing import Result, duration, print_table

RACES = {race.__name__: race for race in (*kernel_races.RACES, *search_races.RACES, *vae_races.RACES)}


def rows(names: list[str], results: list[Result]) -> Iterator[list[str]]:
    for name in names:
        _core.limit_instructions("best")
        best = list(RACES[name]())
        _core.limit_instructions("avx2")  # for the Rust core alone: the peers keep all that the CPU has
        narrow = [None] * len(best) if RACES[name] in vae_races.RACES else list(RACES[name]())
        for result, slower in zip(best, narrow, strict=True):
            results.append(result)
            ratio = result.theirs / result.ours
            missed = ", missed" if ratio < (result.target or 0) else ""
            target = f"{result.target:g}x{missed}" if result.target else ""
            times = duration(result.ours), duration(result.theirs)
            yield [
                result.work,
                result.peer,
                *times,
                f"{ratio:.1f}x",
                target,
                f"{slower.theirs / slower.ours:.1f}x" if slower else "",
            ]


def draw(results: list[Result], path: Path) -> None:
    figure = Figure((9, 0.3 * len(results) + 0.9), layout="constrained")
    ax = figure.add_subplot(xscale="log", xlabel="times faster than the peer")
    ratios = [result.theirs / result.ours for result in results]
    bars = ax.barh(
        [f"{result.work} ({result.peer})" for result in results], [ratio - 1 for ratio in ratios], left=1
    )
    ax.bar_label(bars, [f"{ratio:.1f}x" if ratio < 10 else f"{ratio:.0f}x" for ratio in ratios], padding=3)
    ax.set(xlim=(1, 2 * max(ratios)), ylim=(len(results) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:g}")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=RACES, default=list(RACES))
    parser.add_argument("--chart", type=Path, help="also draw the ratios into this PNG file")
    options, results = parser.parse_args(), []
    print(f"Instruction set: {_core.limit_instructions('best')}; threads: {_core.get_num_threads()}")
    print_table(
        ["Work", "Peer", "qdfast", "Peer's time", "Ratio", "Target", "Ratio with AVX2"],
        rows(options.only, results),
    )
    if options.chart:
        draw(results, options.chart)


if __name__ == "__main__":
    main()
