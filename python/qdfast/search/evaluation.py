"""Calls the user's function: here or on an executor, on a batch or on one solution at a time."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from qdfast import checks
from qdfast.checks import Array, Floats

Evaluate = Callable[..., Any]
Evaluated = tuple[Any, Any, Mapping[str, Any]]

_MOST_TASKS = 64


def parameter_names(function: Callable[..., Any], *, required: bool = False) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # many compiled functions publish no signature
        return []
    named = (each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return [each.name for each in named if not required or each.default is each.empty]


def wants_stop(callback: Callable[[Any], object] | None, run: object) -> bool:
    """Call the callback. Only True stops a run, so that a chance return value does not."""
    answer = callback(run) if callback else None
    return answer is True or answer is np.True_


def in_chunks(
    executor: Executor, function: Callable[..., Any], arrays: Sequence[Array], chunk_size: int | None = None
) -> list[Any]:
    """Call `function` on slices of the arrays. The slices do not depend on the number of workers."""
    count = len(arrays[0])
    size = chunk_size or max(1, math.ceil(count / _MOST_TASKS))
    futures = []
    try:
        for start in range(0, max(count, 1), size):
            futures.append(executor.submit(function, *(array[start : start + size] for array in arrays)))
        return [future.result() for future in futures]
    except BaseException:
        for future in futures:
            future.cancel()
        raise


class Evaluator:
    """Gives (objective, measures, extra fields) for a batch, however the user's function is to be called."""

    def __init__(self, evaluate: Evaluate, executor: Executor | None, chunk_size: int | None = None) -> None:
        checks.function("evaluate", evaluate)
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}")
        self._call, self._executor = partial(_call, evaluate), executor
        self._chunk_size = None if chunk_size is None else checks.integer("chunk_size", chunk_size)
        self._wants_seeds = "seeds" in parameter_names(evaluate)

    def __call__(self, solutions: Floats, key: Callable[[], int]) -> Evaluated:
        """`solutions` must be a copy that the function may change."""
        arrays: list[Array] = [solutions]
        if self._wants_seeds:
            arrays.append(np.random.default_rng(key()).integers(2**31, size=len(solutions)))
        if self._executor is None:
            return self._call(*arrays)
        return _join(in_chunks(self._executor, self._call, arrays, self._chunk_size), np.concatenate)


def one_at_a_time(function: Callable[..., Any]) -> Evaluate:
    """Turn a function of one solution into an `evaluate` of a batch.

    The function returns (objective, measures), and perhaps a dict of extra fields. If it has a parameter
    named `seed`, it gets an int that follows from the search's seed.
    """
    checks.function("function", function)
    return partial(_each_with_seed if "seed" in parameter_names(function) else _each, function)


def _each(function: Callable[..., Any], solutions: Floats) -> Evaluated:
    return _join([_unpack(function(solution)) for solution in solutions], np.stack)


def _each_with_seed(function: Callable[..., Any], solutions: Floats, seeds: Array) -> Evaluated:
    pairs = zip(solutions, seeds, strict=True)
    return _join([_unpack(function(solution, seed=int(seed))) for solution, seed in pairs], np.stack)


def _call(evaluate: Evaluate, solutions: Floats, seeds: Array | None = None) -> Evaluated:
    return _unpack(evaluate(solutions) if seeds is None else evaluate(solutions, seeds=seeds))


def _unpack(result: Any) -> Evaluated:
    if isinstance(result, tuple | list):
        if len(result) == 2:
            return result[0], result[1], {}
        if len(result) == 3 and isinstance(result[2], Mapping):
            return result[0], result[1], result[2]
    got = f"{len(result)} values" if isinstance(result, tuple | list) else type(result).__name__
    raise TypeError(
        f"evaluate must return (objective, measures) and perhaps a dict of extra fields, got {got}"
    )


def _join(parts: list[Evaluated], combine: Callable[[list[Array]], Array]) -> Evaluated:
    def column(name: str, values: Sequence[Any]) -> Array:
        arrays = [checks.numeric(name, value) for value in values]
        try:
            return combine(arrays)
        except ValueError:
            shapes = sorted({array.shape for array in arrays})
            raise ValueError(f"{name} must have one shape for every solution, got {shapes}") from None

    objective, measures, extras = zip(*parts, strict=True)
    if any(fields.keys() != extras[0].keys() for fields in extras):
        raise ValueError("evaluate must return the same extra fields for every solution")
    fields = {name: column(name, [part[name] for part in extras]) for name in extras[0]}
    return column("objective", objective), column("measures", measures), fields
