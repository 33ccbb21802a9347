"""CUDA-graph replay: one launch for a whole training step."""

from collections.abc import Callable

import torch
from torch import Tensor

_WARM_UP_CALLS = 3


class Replay:
    """Calls `step` through a graph recorded on fixed buffers, one graph for each batch size.

    `state` is every tensor that `step` changes in place.
    """

    def __init__(self, step: Callable[..., Tensor], state: list[Tensor]) -> None:
        self.step = step
        self.state = state
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def __call__(self, *arguments: Tensor) -> Tensor:
        shape = arguments[0].shape
        if shape not in self.graphs:
            self.graphs[shape] = self._record([argument.clone() for argument in arguments])
        graph, buffers, output = self.graphs[shape]
        for buffer, argument in zip(buffers, arguments, strict=True):
            buffer.copy_(argument)
        graph.replay()
        return output.clone()

    def _record(self, buffers: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        # Libraries allocate on their first calls, which a recording forbids. Those calls must not train.
        saved = [tensor.clone() for tensor in self.state]
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_WARM_UP_CALLS):
                self.step(*buffers)
        torch.cuda.current_stream().wait_stream(side)
        for tensor, original in zip(self.state, saved, strict=True):
            tensor.copy_(original)

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            output = self.step(*buffers)
        return graph, buffers, output
