"""Recording a step as a CUDA graph, which launches its thousand small kernels as one."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from vlmcd.models.memory import is_out_of_memory
from vlmcd.models.running.guard import ATTENTION_KERNELS

DecodeStep = Callable[[], Tensor]
PLAIN_NORMS = {
    f"{model}RMSNorm"
    for model in ("Llama", "Mistral", "Qwen2", "Qwen3", "Qwen2VL", "Qwen2_5_VL", "Qwen3VLText")
}


class Eager:
    """A step that runs when its result is asked for."""

    def __init__(self, step: DecodeStep) -> None:
        self.step = step

    def start(self) -> None:
        pass

    def wait(self) -> None:
        pass

    def result(self) -> Tensor:
        return self.step()


@cache
def side_stream(device: torch.device) -> Any:
    """One for good, as cuBLAS keeps a workspace for each stream that it meets."""
    return torch.cuda.Stream(device)


class Graphed(Eager):
    """Reads and writes the very tensors that the step did, on a CUDA stream beside the caller's."""

    def __init__(self, step: DecodeStep, buffers: Sequence[Tensor]) -> None:
        super().__init__(step)  # which keeps all that the graph reads alive
        self.device, self.graph = buffers[0].device, torch.cuda.CUDAGraph()
        self.stream = side_stream(self.device)
        for buffer in buffers:
            buffer.record_stream(self.stream)  # so that it is not reused while a last step still runs
        # With fixed shapes cuDNN plans only once, in the step before the capture.
        with self.beside(), sdpa_kernel([*ATTENTION_KERNELS, SDPBackend.CUDNN_ATTENTION]):
            step()
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.output = step()

    @contextmanager
    def beside(self) -> Iterator[None]:
        self.stream.wait_stream(torch.cuda.current_stream(self.device))
        with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
            yield

    def start(self) -> None:
        with self.beside():
            self.graph.replay()

    def wait(self) -> None:
        torch.cuda.current_stream(self.device).wait_stream(self.stream)

    def result(self) -> Tensor:
        self.wait()
        return self.output.clone()


def record(step: DecodeStep, buffers: Sequence[Tensor]) -> Eager:
    return Graphed(step, buffers) if buffers[0].is_cuda else Eager(step)


def fused_norm(norm: Any, hidden: Tensor) -> Tensor:
    """What transformers computes, in two kernels instead of eight."""
    return norm.weight * nn.functional.rms_norm(hidden, hidden.shape[-1:], eps=norm.variance_epsilon)


@contextmanager
def made_recordable(language_model: nn.Module) -> Iterator[None]:
    """Changes the model for the time of a recording only."""
    with ExitStack() as undo:
        module: Any
        for module in language_model.modules():
            # It would ask the GPU at each step whether the context is exceeded, which ours never is.
            if getattr(module, "rope_type", None) == "dynamic":
                module.rope_type = "default"
                undo.callback(setattr, module, "rope_type", "dynamic")
            if type(module).__name__ in PLAIN_NORMS and "forward" not in vars(module):
                module.forward = partial(fused_norm, module)
                undo.callback(delattr, module, "forward")
        yield


class Capturer:
    """Records one language model's steps, until one of them cannot be recorded."""

    def __init__(self, language_model: nn.Module) -> None:
        self.language_model, self.failed = language_model, False

    def capture(self, step: DecodeStep, buffers: Sequence[Tensor]) -> Eager:
        if self.failed:
            return Eager(step)
        try:
            with made_recordable(self.language_model):
                return record(step, buffers)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            logging.getLogger(__name__).warning("Decoding without a CUDA graph, which is slower: %s", error)
            self.failed = True
            return Eager(step)
