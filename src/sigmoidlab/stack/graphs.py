"""CUDA-graph replay: one launch for a whole block of steps."""

from collections.abc import Callable

import torch
from torch import Tensor


class Graphs:
    """A graph for each shape of block.

    It keeps no hold on its owner, so both are freed when their fit ends.
    """

    def __init__(self, state: Tensor) -> None:
        """`state` is all that the recorded function changes in place."""
        self.state = state
        self.stream = torch.cuda.Stream(state.device)  # torch's own stays on the first device that it met
        self.recorded: dict[torch.Size, tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def replay(self, function: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
        with torch.cuda.device(self.state.device):
            if (shape := arguments[0].shape) not in self.recorded:
                self.recorded[shape] = self._record(function, [argument.clone() for argument in arguments])
            graph, buffers, output = self.recorded[shape]
            for buffer, argument in zip(buffers, arguments, strict=True):
                buffer.copy_(argument)
            graph.replay()
            return output.clone()

    def _record(
        self, function: Callable[..., Tensor], buffers: list[Tensor]
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        # Libraries allocate on their first call, which a recording forbids. That call must not train.
        saved = self.state.clone()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            function(*buffers)
        torch.cuda.current_stream().wait_stream(self.stream)
        self.state.copy_(saved)

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            output = function(*buffers)
        return graph, buffers, output
