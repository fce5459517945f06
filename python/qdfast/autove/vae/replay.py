"""Replays a function's kernels as a CUDA graph, since launching each can take longer than running it."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

TensorFunction = Callable[..., tuple[Tensor, ...]]


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: tuple[Tensor, ...]


def replayed(function: TensorFunction, device: torch.device) -> TensorFunction:
    """`function` must depend on its arguments alone. It is recorded once for each set of their shapes."""
    recordings: dict[tuple[torch.Size, ...], _Recording] = {}

    def replay(*tensors: Tensor) -> tuple[Tensor, ...]:
        shapes = tuple(tensor.shape for tensor in tensors)
        with torch.cuda.device(device):
            if shapes not in recordings:
                recordings[shapes] = _record(function, [tensor.clone() for tensor in tensors])
            graph, inputs, outputs = recordings[shapes]
            for recorded, tensor in zip(inputs, tensors, strict=True):
                recorded.copy_(tensor)
            graph.replay()
        return tuple(output.clone() for output in outputs)

    return replay


def _record(function: TensorFunction, inputs: list[Tensor]) -> _Recording:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        function(*inputs)  # the libraries set themselves up on a first call, which cannot be recorded
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        return _Recording(graph, inputs, function(*inputs))
