"""The processor that models run on, and its memory."""

import ctypes
import gc
import os
import platform
from pathlib import Path

import psutil
import torch

from vlmcd.models.memory import GB

CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
USABLE = {"cuda": 0.9, "mps": 0.9, "cpu": 0.8}  # the rest is for drivers and other programs


def kind() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def gpus() -> range:
    return range(torch.cuda.device_count())


def describe() -> str:
    if kind() == "cuda":
        return ", ".join(torch.cuda.get_device_name(gpu) for gpu in gpus())
    return "Apple GPU" if kind() == "mps" else f"CPU ({platform.machine()})"


def capacity() -> int:
    if kind() == "cuda":
        return sum(torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus())
    if kind() == "mps":
        return torch.mps.recommended_max_memory()
    limits = [path.read_text().strip() for path in CONTAINER_LIMITS if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit != "max")])


def budget(gigabytes: float | None) -> int:
    return round(gigabytes * GB if gigabytes else USABLE[kind()] * capacity())


def in_use() -> int:
    """The bytes that this process holds now."""
    if kind() == "cuda":
        return sum(torch.cuda.memory_reserved(gpu) for gpu in gpus())
    return torch.mps.driver_allocated_memory() if kind() == "mps" else psutil.Process().memory_info().rss


def half(published: torch.dtype | None) -> torch.dtype:
    """bfloat16 cannot overflow, but would round weights that were published in float16."""
    old_gpu = kind() == "cuda" and torch.cuda.get_device_capability()[0] < 8
    return torch.float16 if old_gpu or (published == torch.float16 and kind() != "cpu") else torch.bfloat16


def placement(needed: int) -> dict[str, object]:
    """Arguments for `from_pretrained`: one device if one is enough, or else all GPUs."""
    if len(gpus()) < 2:
        return {"device_map": kind()}
    if rank := os.environ.get("LOCAL_RANK"):  # under `accelerate launch`, each process has its own GPU
        return {"device_map": f"cuda:{rank}"}
    free = {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in gpus()}
    emptiest = max(free, key=free.__getitem__)
    if needed <= free[emptiest]:
        return {"device_map": f"cuda:{emptiest}"}
    return {"device_map": "balanced", "max_memory": free}


def release() -> None:
    """Hands freed memory back to the system. Each allocator would keep it for itself."""
    gc.collect()
    torch.cuda.empty_cache()
    if kind() == "mps":
        torch.mps.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
