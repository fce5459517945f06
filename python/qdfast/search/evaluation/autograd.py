"""Jacobians of a function that is written in torch."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from qdfast._base import checks, users_code
from qdfast.archives.extras import JACOBIAN
from qdfast.search.evaluation.jacobians import NEEDS_JACOBIAN
from qdfast.search.evaluation.results import SEQUENCES, Result, unpack


def with_jacobian(
    function: Callable[..., Any], *, dtype: Any = None, device: Any = None
) -> Callable[..., Any]:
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
    evaluate = partial(_evaluate, function, dtype, device)
    # A search reads from the signature what else to pass.
    passed = [NEEDS_JACOBIAN, *(name for name in ("seed", "seeds") if users_code.asks_for(function, name))]
    optional = (Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in passed)
    vars(evaluate)["__signature__"] = Signature(
        [Parameter("solutions", Parameter.POSITIONAL_ONLY), *optional]
    )
    return evaluate


def _evaluate(
    function: Callable[..., Any],
    dtype: Any,
    device: Any,
    solutions: Any,
    needs_jacobian: bool | None = None,
    **seeds: Any,
) -> Any:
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
        answer = users_code.call(function, given if has_names else given[""], **seeds)
        if not isinstance(answer, (*SEQUENCES, Result)):  # a lone failure, or else the search refuses it
            return answer
        result = unpack(answer)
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
    """A list from a function of a batch has a row for each solution."""
    import torch

    if isinstance(measures, Mapping):
        return list(measures.values())
    if isinstance(measures, SEQUENCES):
        if not batch_axes:
            return list(measures)
        measures = torch.stack(
            [
                torch.stack(list(map(torch.as_tensor, row)))
                if isinstance(row, SEQUENCES)
                else torch.as_tensor(row)
                for row in measures
            ]
        )
    measures = torch.as_tensor(measures)
    return [measures] if measures.ndim == batch_axes else list(measures.unbind(-1))


def _gradients(output: Any, leaves: list[Any]) -> tuple[Any, ...]:
    """Zeros for an output that does not depend on them, such as a count."""
    import torch

    if not getattr(output, "requires_grad", False):
        return tuple(map(torch.zeros_like, leaves))
    return torch.autograd.grad(output.sum(), leaves, retain_graph=True, materialize_grads=True)
