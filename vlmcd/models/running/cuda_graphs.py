"""Captures a decoding step as a CUDA graph, which launches its thousand small kernels in one call."""

import logging
import threading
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
SIDE_STREAM_LOCK = threading.Lock()  # one model must not use the stream while another is captured on it
PLAIN_NORMS = {
    f"{model}RMSNorm"
    for model in ("Llama", "Mistral", "Qwen2", "Qwen3", "Qwen2VL", "Qwen2_5_VL", "Qwen3VLText")
}


class EagerStep:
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
    """The CUDA stream on which all graphs of this device are captured and replayed."""
    return torch.cuda.Stream(device)


@contextmanager
def private_cublas_workspace() -> Iterator[None]:
    """Makes a capture allocate its own cuBLAS workspace, which then lives exactly as long as its graph.

    Otherwise all graphs of a stream use the address of one workspace, and torch frees that along with any
    one of them (pytorch/pytorch#193402). `torch.compile` protects its graphs in the same way.
    """
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


class GraphedStep(EagerStep):
    """Replays the step on the same input and output tensors, on a CUDA stream beside the caller's."""

    def __init__(self, step: DecodeStep, buffers: Sequence[Tensor]) -> None:
        super().__init__(step)  # keeping the step keeps all the tensors that the graph reads
        self.device = buffers[0].device
        self.graph = torch.cuda.CUDAGraph()
        self.stream = side_stream(self.device)
        for buffer in buffers:
            buffer.record_stream(self.stream)  # so that its memory is not reused while a last step still runs
        # With fixed shapes cuDNN plans only once, in the warm-up step before the capture.
        with self.on_side_stream(), sdpa_kernel([*ATTENTION_KERNELS, SDPBackend.CUDNN_ATTENTION]):
            step()
            capture = torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local")
            with private_cublas_workspace(), capture:
                self.output = step()

    @contextmanager
    def on_side_stream(self) -> Iterator[None]:
        with SIDE_STREAM_LOCK, torch.cuda.device(self.device):
            self.stream.wait_stream(torch.cuda.current_stream(self.device))
            with torch.cuda.stream(self.stream):
                yield

    def start(self) -> None:
        with self.on_side_stream():
            self.graph.replay()

    def wait(self) -> None:
        with SIDE_STREAM_LOCK:
            torch.cuda.current_stream(self.device).wait_stream(self.stream)

    def result(self) -> Tensor:
        self.wait()
        return self.output.clone()


def record(step: DecodeStep, buffers: Sequence[Tensor]) -> EagerStep:
    return GraphedStep(step, buffers) if buffers[0].is_cuda else EagerStep(step)


def fused_norm(norm: Any, hidden: Tensor) -> Tensor:
    """The RMS norm that transformers computes, in two kernels instead of eight."""
    return norm.weight * nn.functional.rms_norm(hidden, hidden.shape[-1:], eps=norm.variance_epsilon)


@contextmanager
def made_recordable(language_model: nn.Module) -> Iterator[None]:
    """Adapts the model while a graph is captured, and restores it afterwards."""
    with ExitStack() as undo:
        module: Any
        for module in language_model.modules():
            # Dynamic RoPE waits for the GPU at each step to see if the context is exceeded. Ours never is.
            if getattr(module, "rope_type", None) == "dynamic":
                module.rope_type = "default"
                undo.callback(setattr, module, "rope_type", "dynamic")
            if type(module).__name__ in PLAIN_NORMS and "forward" not in vars(module):
                module.forward = partial(fused_norm, module)
                undo.callback(delattr, module, "forward")
        yield


class Capturer:
    """Captures one language model's steps. After a capture fails, all further steps run eagerly."""

    def __init__(self, language_model: nn.Module) -> None:
        self.language_model = language_model
        self.failed = False

    def capture(self, step: DecodeStep, buffers: Sequence[Tensor]) -> EagerStep:
        if self.failed:
            return EagerStep(step)
        try:
            with made_recordable(self.language_model):
                return record(step, buffers)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            logging.getLogger(__name__).warning("Decoding without a CUDA graph, which is slower: %s", error)
            self.failed = True
            return EagerStep(step)
