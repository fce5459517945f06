"""Calls the user's function: here or on an executor, on a batch or on one solution at a time."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats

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
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise TypeError(f"executor must be an object such as ProcessPoolExecutor(), got {executor!r}")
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

    def __init__(
        self,
        evaluate: Evaluate,
        measure_dim: int,
        fields: Mapping[str, tuple[tuple[int, ...], Any]],
        executor: Executor | None,
        chunk_size: int | None = None,
    ) -> None:
        checks.function("evaluate", evaluate)
        self._evaluate, self._executor = evaluate, executor
        self._chunk_size = None if chunk_size is None else checks.integer("chunk_size", chunk_size)
        self._wants_seeds = "seeds" in parameter_names(evaluate)
        self._measure_dim, self._fields = measure_dim, fields

    def __call__(self, solutions: Floats, key: Callable[[], int]) -> Evaluated:
        """`solutions` must be a copy that the function may change."""
        count = len(solutions)
        arrays: list[Array] = [solutions]
        if self._wants_seeds:
            arrays.append(np.random.default_rng(key()).integers(2**31, size=count))
        if self._executor is None:
            objective, measures, extras = _call(self._evaluate, *arrays)
        else:
            call = partial(_call_and_copy, self._evaluate)
            objective, measures, extras = _join(in_chunks(self._executor, call, arrays, self._chunk_size))
        if (shape := checks.numeric("objective", objective).shape) != (count,):
            raise ValueError(
                f"objective must have shape {(count,)}, got {shape}: evaluate gets a batch with one solution "
                "in each row, unless it is wrapped in one_at_a_time"
            )
        if measures is None and np.isnan(objective).all():
            blanks = {name: np.zeros((count, *shape), dtype) for name, (shape, dtype) in self._fields.items()}
            return objective, np.zeros((count, self._measure_dim)), blanks
        return objective, measures, extras


def one_at_a_time(function: Callable[..., Any]) -> Evaluate:
    """Turn a function of one solution into an `evaluate` of a batch.

    The function returns (objective, measures) and perhaps a dict of extra fields, or just NaN for a failure.
    If it has a parameter named `seed`, it gets an int that follows from the search's seed.
    """
    checks.function("function", function)
    return partial(_each_with_seed if "seed" in parameter_names(function) else _each, function)


def _each(function: Callable[..., Any], solutions: Floats) -> Evaluated:
    return _join([_as_row(function(solution)) for solution in solutions])


def _each_with_seed(function: Callable[..., Any], solutions: Floats, seeds: Array) -> Evaluated:
    pairs = zip(solutions, seeds, strict=True)
    return _join([_as_row(function(solution, seed=int(seed))) for solution, seed in pairs])


def _as_row(result: Any) -> Evaluated:
    """A failure has no measures: `_join` takes their shape from the other rows."""
    score = result[0] if isinstance(result, tuple | list) and result else result
    if isinstance(score, float | np.floating) and math.isnan(score):
        return np.full(1, np.nan), None, {}
    objective, measures, extras = _copied(_unpack(result))
    return objective[None], np.asarray(measures)[None], {name: value[None] for name, value in extras.items()}


def _call(evaluate: Evaluate, solutions: Floats, seeds: Array | None = None) -> Evaluated:
    return _unpack(evaluate(solutions) if seeds is None else evaluate(solutions, seeds=seeds))


def _call_and_copy(evaluate: Evaluate, *arrays: Array) -> Evaluated:
    return _copied(_call(evaluate, *arrays))


def _copied(result: Evaluated) -> Evaluated:
    """The function may fill the same arrays again on its next call."""
    objective, measures, extras = result
    return (
        checks.numeric("objective", objective).copy(),
        None if measures is None else checks.numeric("measures", measures).copy(),
        {name: checks.numeric(name, value).copy() for name, value in extras.items()},
    )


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


def _join(parts: list[Evaluated]) -> Evaluated:
    def column(name: str, arrays: Sequence[Array]) -> Array:
        try:
            return np.concatenate(arrays)
        except ValueError:
            shapes = sorted({array.shape for array in arrays})
            raise ValueError(f"the parts of {name} must fit together, got shapes {shapes}") from None

    objective = column("objective", [part[0] for part in parts])
    named = [None if measures is None else {**extras, "measures": measures} for _, measures, extras in parts]
    model = next(filter(None, named), None)
    if model is None:
        return objective, None, {}
    if any(each.keys() != model.keys() for each in filter(None, named)):
        raise ValueError("evaluate must return the same extra fields for every solution")
    if any(each is None and not np.isnan(part[0]).all() for each, part in zip(named, parts, strict=True)):
        raise TypeError("measures must hold real numbers, got None")
    columns = {
        name: column(
            name,
            [
                each[name] if each else np.zeros((len(part[0]), *like.shape[1:]), like.dtype)
                for each, part in zip(named, parts, strict=True)
            ],
        )
        for name, like in model.items()
    }
    return objective, columns.pop("measures"), columns
