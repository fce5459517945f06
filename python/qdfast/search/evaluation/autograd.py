"""Jacobians of a function that is written in torch."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from qdfast._base import checks, users_code
from qdfast.archives.extras import JACOBIAN
from qdfast.search.evaluation.results import Result, unpack


def with_jacobian(
    function: Callable[..., Any], *, dtype: Any = None, device: Any = None
) -> Callable[..., Result]:
    """Turn a function in torch into an `evaluate` that also returns its Jacobians.

    It works them out only when an emitter needs them, with one backward pass for the objective and one for
    each measure. So no row of a batch may depend on another: put a network with batch normalisation in `eval`
    mode.

    Args:
        function: Takes a tensor of solutions, or with named variables a dict in which each real one is a
            tensor. It returns what any `evaluate` does, with tensors. For a function of one solution, wrap
            the result in `one_at_a_time`.
        dtype: That of the tensors. The default is torch's own.
        device: Where the tensors are made.
    """
    checks.function("function", function)
    return partial(_evaluate, function, dtype, device)


def _evaluate(
    function: Callable[..., Any], dtype: Any, device: Any, solutions: Any, needs_jacobian: bool | None = None
) -> Result:
    import torch

    is_wanted, has_names = needs_jacobian is not False, isinstance(solutions, Mapping)
    named = solutions if has_names else {"": np.asarray(solutions, float)}
    leaves = {
        name: torch.tensor(
            values, dtype=dtype or torch.get_default_dtype(), device=device, requires_grad=is_wanted
        )
        for name, values in named.items()
        if isinstance(values, float) or (isinstance(values, np.ndarray) and values.dtype.kind == "f")
    }
    with torch.set_grad_enabled(is_wanted):
        # Copies, since autograd forbids a change in place to a leaf.
        given = {**named, **{name: leaf.clone() for name, leaf in leaves.items()}}
        result = unpack(users_code.call(function, given if has_names else given[""]))
        if not is_wanted or result.objective is None or result.measures is None:
            return result
        batch_axes = next(iter(leaves.values())).ndim - (not has_names)
        outputs = [result.objective, *_each_measure(result.measures, batch_axes)]
        if not any(getattr(each, "requires_grad", False) for each in outputs):
            raise TypeError(
                "with_jacobian needs an objective or measures that torch has computed from the solutions"
            )
        gradients = [_gradients(output, list(leaves.values())) for output in outputs]
    stacks = {
        name: torch.stack(each, batch_axes)
        for name, each in zip(leaves, zip(*gradients, strict=True), strict=True)
    }
    result.fields[JACOBIAN] = stacks if has_names else stacks[""]
    return result


def _each_measure(measures: Any, batch_axes: int) -> list[Any]:
    if isinstance(measures, Mapping | list | tuple):
        return list(measures.values() if isinstance(measures, Mapping) else measures)
    return (
        [measures] if measures.ndim == batch_axes else [measures[..., at] for at in range(measures.shape[-1])]
    )


def _gradients(output: Any, leaves: list[Any]) -> tuple[Any, ...]:
    """Zeros for an output that does not depend on them, such as a count."""
    import torch

    if not getattr(output, "requires_grad", False):
        return tuple(map(torch.zeros_like, leaves))
    return torch.autograd.grad(output.sum(), leaves, retain_graph=True, materialize_grads=True)
