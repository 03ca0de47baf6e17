"""Saves a model of LLaVA-1.5-7B's size with random weights (14 GB), for the GPU benchmark."""

from pathlib import Path

import torch
import transformers
import typer

from tests.tiny import llava, parts
from vlmcd.models import devices


def main(out: Path, layers: int = 32) -> None:
    """It never writes an end token, so every answer runs to the cap. Fewer --layers make a quick trial."""
    config = transformers.LlavaConfig(image_token_index=parts.IMAGE_TOKEN)  # the defaults are the 7B's
    config.text_config.num_hidden_layers = layers
    with torch.device(devices.kind()):
        model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    model.lm_head.weight.data[model.generation_config.eos_token_id] = 0  # some other token always beats it
    parts.save(out, model, llava.full_size_processor())


if __name__ == "__main__":
    typer.run(main)
