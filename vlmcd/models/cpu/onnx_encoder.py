"""Runs a SigLIP encoder's layers in ONNX Runtime."""

from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from vlmcd.models.cpu.graph import Graph
from vlmcd.models.cpu.int8_encoder import Int8Graph


def supports(config: Any, int8: bool) -> bool:
    return (Int8Graph if int8 else Graph).supports(config)


class OnnxEncoder(nn.Module):
    """Stands in for the `encoder` of a vision model whose tiles are never padded."""

    def __init__(self, encoder: nn.Module, int8: bool) -> None:
        super().__init__()
        self.is_quantized = int8  # the attribute by which transformers marks a quantised model
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Idle threads that spin would take the cores from the language model.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        graph = (Int8Graph() if int8 else Graph()).convert(encoder)
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def forward(self, inputs_embeds: Tensor, **_: Any) -> Any:
        tiles = [
            self.session.run(None, {"tokens": tile.numpy()})[0] for tile in inputs_embeds.detach().split(1)
        ]
        return BaseModelOutput(last_hidden_state=torch.from_numpy(np.concatenate(tiles)))
