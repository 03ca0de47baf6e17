"""Runs a SigLIP encoder's layers in ONNX Runtime. Each encoder is converted once, and then kept on disk."""

import hashlib
import os
import shutil
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import torch
from platformdirs import user_cache_path
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from vlmcd.files import file_digest
from vlmcd.models.memory import GB

GRAPH, WEIGHTS, CHECKSUM = "encoder.onnx", "weights.bin", "checksum.txt"
MOST_BYTES_KEPT = 4 * GB


def checksum(folder: Path) -> str:
    crc = 0
    for name in (GRAPH, WEIGHTS):
        with (folder / name).open("rb") as file:
            for block in iter(partial(file.read, 2**18), b""):
                crc = zlib.crc32(block, crc)
    return str(crc)


def is_intact(folder: Path) -> bool:
    try:
        return (folder / CHECKSUM).read_bytes() == checksum(folder).encode()
    except OSError:
        return False


def convert(encoder: nn.Module, int8: bool, folder: Path) -> None:
    # Only a conversion imports onnx, which is slow to import and needs a newer protobuf than Colab may have.
    from vlmcd.models.cpu.int8_graph import Int8Graph
    from vlmcd.models.cpu.onnx_graph import OnnxGraph

    with (folder / WEIGHTS).open("wb") as weights:
        (folder / GRAPH).write_bytes((Int8Graph if int8 else OnnxGraph)(weights).convert(encoder))
    (folder / CHECKSUM).write_text(checksum(folder))


def evict_old_encoders(cache: Path) -> None:
    """Keeps the most recently used ones. A draft left by a killed process is evicted like any other."""
    total = 0
    with suppress(OSError):  # another process may be evicting too
        for folder in sorted(cache.iterdir(), key=lambda folder: -folder.stat().st_mtime):
            total += sum(file.stat().st_size for file in folder.glob("*"))
            if total > MOST_BYTES_KEPT:
                shutil.rmtree(folder)


def cached_conversion(encoder: nn.Module, int8: bool, model_digest: str) -> Path:
    """The folder of the converted encoder. It is named by the model's content and the converter's source."""
    converter = [file_digest(path) for path in sorted(Path(__file__).parent.glob("*_graph.py"))]
    cache = user_cache_path("vlmcd", ensure_exists=True) / "encoders"
    folder = cache / hashlib.sha256(repr((model_digest, int8, converter)).encode()).hexdigest()[:32]
    if not is_intact(folder):
        shutil.rmtree(folder, ignore_errors=True)
        cache.mkdir(exist_ok=True)
        evict_old_encoders(cache)
        with TemporaryDirectory(dir=cache) as draft:
            convert(encoder, int8, Path(draft))
            Path(draft).rename(folder)  # so other processes see all of it or nothing
    with suppress(OSError):  # a read-only cache still serves
        os.utime(folder)
    return folder


def open_session(folder: Path) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.enable_mem_pattern = False  # it would reserve the working memory a second time
    # Idle threads that spin would take the cores from the language model.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])


class OnnxEncoder(nn.Module):
    """Replaces the `encoder` of a vision model whose tiles are never padded."""

    def __init__(self, encoder: nn.Module, int8: bool, model_digest: str) -> None:
        super().__init__()
        self.is_quantized = int8  # the attribute by which transformers marks a quantised model
        try:
            self.session = open_session(cached_conversion(encoder, int8, model_digest))
        except OSError:  # the cache folder is full or read-only, or another process has just filled it
            with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                convert(encoder, int8, Path(folder))
                self.session = open_session(Path(folder))

    def forward(self, inputs_embeds: Tensor, **_: Any) -> Any:
        tiles = [
            self.session.run(None, {"tokens": tile.numpy()})[0] for tile in inputs_embeds.detach().split(1)
        ]
        return BaseModelOutput(last_hidden_state=torch.from_numpy(np.concatenate(tiles)))
