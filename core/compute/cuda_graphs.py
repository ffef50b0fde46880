"""CUDA graphs: launching a hundred small kernels as one."""

from collections.abc import Callable

import torch

_EAGER_CALLS = 3


class Graphed:
    """Calls the `work` that it is given, always the same; on a GPU, records it after a few calls and replays the recording from then on.

    `work` must keep all of its inputs and results in tensors that it updates in place. It is not kept here:
    its owner would sit in a reference cycle, and a recording that is freed during another aborts that one.
    """

    def __init__(self, device: torch.device, *, enabled: bool = True) -> None:
        self._device = device
        self._enabled = enabled and device.type == "cuda"
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, work: Callable[[], None]) -> None:
        if self._graph is not None:
            self._graph.replay()
        elif not self._enabled:
            work()
        else:
            with torch.cuda.device(self._device):
                self._warm_up_or_record(work)

    def _warm_up_or_record(self, work: Callable[[], None]) -> None:
        self._calls += 1
        if self._calls == 1:
            self._stream = torch.cuda.Stream()
        if self._calls <= _EAGER_CALLS:
            # Libraries allocate their workspaces on first use of a stream, which a recording must not hold.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                work()
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            work()
        self._graph = graph
        graph.replay()


def set_learning_rate(optimiser: torch.optim.Optimizer, rate: torch.Tensor) -> None:
    """Set the rate where a recorded optimiser step will read it. Pass the same tensor every time."""
    recorded = rate.is_cuda and "capturable" in optimiser.defaults
    for group in optimiser.param_groups:
        group["lr"], group["capturable"] = rate if recorded else float(rate), recorded
