"""Replaces a model's slowest layers with faster ones, on an x86 CPU."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import nn

from vlmcd.models.cpu import packed_linear

MODEL_TYPES = "idefics3", "smolvlm"
MOST_PACKING_THREADS = 4


def supports(config: Any, int8: bool) -> bool:
    if config.model_type not in MODEL_TYPES or not packed_linear.available():
        return False
    vision = config.vision_config
    whole_blocks = vision.hidden_size % 32 == 0 and vision.intermediate_size % 32 == 0
    return vision.hidden_act == "gelu_pytorch_tanh" and (whole_blocks or not int8)


def swap_in(model: Any, int8: bool, model_digest: str) -> None:
    """Takes a model whose weights are as its files store them, and leaves it computing in float32.

    A layer that is replaced is never held in float32 for long, which keeps the peak memory low.
    """
    from vlmcd.models.cpu.onnx_encoder import OnnxEncoder  # no other model or device needs ONNX Runtime

    threads = ThreadPoolExecutor(min(MOST_PACKING_THREADS, torch.get_num_threads()))
    for name, layer in [*model.named_modules()]:
        if isinstance(layer, nn.Linear) and name.startswith(("model.text_model.", "lm_head")):
            layer.weight = nn.Parameter(layer.weight.detach(), False)  # unties the head from the embeddings
            model.set_submodule(name, packed_linear.PackedInBackground(layer, threads))
    threads.shutdown(wait=False)
    vision = model.model.vision_model
    vision.encoder = OnnxEncoder(vision.encoder, int8, model_digest)
    model.float()
