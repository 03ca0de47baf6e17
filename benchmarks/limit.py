"""A lower bound on the time of a forward pass, from this CPU's speed at float32 matrix products."""

import time
from collections.abc import Callable
from typing import Any

import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

ROWS, INNER, COLUMNS = 1024, 768, 3072  # the default model's largest product
TRIES = 20


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def operations_per_second() -> float:
    """The best rate of PyTorch, NumPy and ONNX Runtime, which differ twofold on some CPUs."""
    x, weight = torch.randn(ROWS, INNER), torch.randn(INNER, COLUMNS)
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy"]
    product = helper.make_node("MatMul", "xw", "y")
    constant = numpy_helper.from_array(weight.numpy(), "w")
    graph = helper.make_graph([product], "product", ends[0], ends[1], [constant])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    ways = lambda: session.run(None, {"x": x.numpy()}), lambda: x @ weight, lambda: x.numpy() @ weight.numpy()
    return 2 * ROWS * INNER * COLUMNS / min(timed(way) for way in ways for _ in range(TRIES))


def operations(model: Any, inputs: Any) -> tuple[int, int]:
    """The FLOPs of one forward pass's matrix products: in the vision encoder, and in the whole model."""
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        model(**inputs, logits_to_keep=1)
    counts = {name: sum(kinds.values()) for name, kinds in counter.get_flop_counts().items()}
    return max(count for name, count in counts.items() if "vision" in name.lower()), counts["Global"]
