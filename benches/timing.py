"""Times rivals in turn, and prints tables."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    work: str
    peer: str
    target: float | None
    ours: float
    theirs: float
    """Both in seconds."""


def fastest(*calls: Callable[[], object], rounds: int = 5, seconds: float = 0.1) -> list[float]:
    """The best time of each call. They take turns, so that a busy moment hits all of them."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            time.sleep(seconds)  # BLAS and OpenMP threads spin for a while after their work
            stop = time.perf_counter() + seconds
            while (started := time.perf_counter()) < stop:
                call()
                best[index] = min(best[index], time.perf_counter() - started)
    return best


def timed(call: Callable[[], object]) -> tuple[float, object]:
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def require(agrees: bool, what: str) -> None:
    if not agrees:
        raise SystemExit(f"the two sides disagree: {what}")


def duration(seconds: float) -> str:
    scale, unit = next(
        (pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0]), (1e-9, "ns")
    )
    return f"{seconds / scale:.3g} {unit}" if seconds / scale < 999.5 else f"{seconds / scale:.0f} {unit}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown, a row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
