"""Recording a step as a CUDA graph, which launches its thousand small kernels as one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from vlmcd.models.guard import ATTENTION_KERNELS
from vlmcd.models.memory import is_out_of_memory

Step = Callable[[], Tensor]


@contextmanager
def fixed_frequencies(language_model: nn.Module) -> Iterator[None]:
    """A dynamic rotary embedding asks the GPU at each step whether the context is exceeded. Ours never is."""
    dynamic: list[Any] = [m for m in language_model.modules() if getattr(m, "rope_type", None) == "dynamic"]
    for module in dynamic:
        module.rope_type = "default"
    try:
        yield
    finally:
        for module in dynamic:
            module.rope_type = "dynamic"


@cache
def side_stream(device: torch.device) -> Any:
    """One for good, as cuBLAS keeps a workspace for each stream that it meets."""
    return torch.cuda.Stream(device)


def record(step: Step, device: torch.device) -> Step:
    """A replay reads and writes the very tensors that the step did. Off CUDA, the step is its own replay."""
    if device.type != "cuda":
        return step
    stream, graph = side_stream(device), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream(device))
    # With fixed shapes cuDNN plans only once, in the step before the capture.
    kernels = [*ATTENTION_KERNELS, SDPBackend.CUDNN_ATTENTION]
    try:
        with torch.cuda.device(device), torch.cuda.stream(stream), sdpa_kernel(kernels):
            step()
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                output = step()
    finally:
        torch.cuda.synchronize(device)

    def replay() -> Tensor:
        graph.replay()
        return output.clone()

    return replay


class Capturer:
    """Records one language model's steps, until one of them cannot be recorded."""

    def __init__(self, language_model: nn.Module) -> None:
        self.language_model, self.failed = language_model, False

    def capture(self, step: Step, device: torch.device) -> Step:
        if self.failed:
            return step
        try:
            with fixed_frequencies(self.language_model):
                return record(step, device)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            logging.getLogger(__name__).warning("Decoding without a CUDA graph, which is slower: %s", error)
            self.failed = True
            return step
