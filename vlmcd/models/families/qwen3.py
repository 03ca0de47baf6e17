"""Qwen3-VL. Features from the middle of its encoder also enter the language model's first layers."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from vlmcd.models.families.qwen import QwenVL
from vlmcd.models.family import Pixels


class Mergers(nn.ModuleList):
    """The last layer's merger and then each deep layer's, so that they can be copied and trained as one."""

    def forward(self, hidden: Tensor) -> Tensor:
        """[patches, layers, width] -> [tokens, layers * the language model's width]"""
        return torch.cat([merger(hidden[:, layer].contiguous()) for layer, merger in enumerate(self)], -1)


class Qwen3VL(QwenVL):
    name = "Qwen3-VL"
    model_types = ("qwen3_vl",)

    @classmethod
    def patches(cls, config: Any) -> int:
        return super().patches(config) * (1 + len(config.vision_config.deepstack_visual_indexes))

    @cached_property
    def bridge(self) -> nn.Module:
        return Mergers([self.encoder.merger, *self.encoder.deepstack_merger_list])

    def encode(self, pixels: Pixels) -> Tensor:
        deep = [block + 1 for block in self.encoder.deepstack_visual_indexes]  # state 0 is the input
        output = self.run_encoder(pixels, output_hidden_states=deep)
        return torch.stack([output.last_hidden_state, *(output.hidden_states[layer] for layer in deep)], 1)
