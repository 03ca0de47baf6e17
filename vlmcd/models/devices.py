"""Devices and their memory. A device has its torch name, such as cuda:1, and None means the best one."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch

from vlmcd.errors import VlmcdError
from vlmcd.models.memory import GB

CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
USABLE = {"cuda": 0.9, "mps": 0.9, "cpu": 0.8}  # the rest is for drivers and other programs


def kind(device: str | None = None) -> str:
    """One of cuda, mps and cpu."""
    if device:
        return device.partition(":")[0]
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def gpus(device: str | None = None) -> list[int]:
    """The GPUs that this process may use. Under `accelerate launch`, each process has one of its own."""
    if kind(device) != "cuda":
        return []
    if number := (device or "").partition(":")[2]:
        return [int(number)]
    rank = int(os.environ.get("LOCAL_RANK") or -1)
    count = torch.cuda.device_count()
    return [rank % count] if rank >= 0 else list(range(count))


def checked(device: str | torch.device | None) -> str:
    """The device's name. A device that this machine lacks is refused."""
    all_gpus = (f"cuda:{gpu}" for gpu in range(torch.cuda.device_count()))
    present = dict.fromkeys(["cpu", kind(), *all_gpus])
    name = kind() if device is None else str(device).replace("mps:0", "mps")
    if name not in present:
        raise VlmcdError(f"This machine has no device {name!r}: choose from {', '.join(present)}.")
    return name


def describe() -> str:
    if kind() == "cuda":
        return ", ".join(torch.cuda.get_device_name(gpu) for gpu in gpus())
    return "Apple GPU" if kind() == "mps" else f"CPU ({platform.machine()})"


def capacity(device: str | None = None) -> int:
    if kind(device) == "cuda":
        return sum(torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus(device))
    if kind(device) == "mps":
        return torch.mps.recommended_max_memory()
    limits = [path.read_text().strip() for path in CONTAINER_LIMITS if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit != "max")])


def budget(gigabytes: float | None, device: str | None = None) -> int:
    return round(gigabytes * GB if gigabytes else USABLE[kind(device)] * capacity(device))


def in_use() -> int:
    """The bytes that this process holds now."""
    if kind() == "cuda":
        return sum(torch.cuda.memory_reserved(gpu) for gpu in gpus())
    return torch.mps.driver_allocated_memory() if kind() == "mps" else psutil.Process().memory_info().rss


def half(published: torch.dtype | None, device: str) -> torch.dtype:
    """The 16-bit dtype to use. A model published in float16 keeps it, as bfloat16 would round its weights.

    Other models can overflow float16, as Qwen's encoder and T5 do. An older GPU emulates bfloat16.
    """
    return torch.float16 if published == torch.float16 and kind(device) != "cpu" else torch.bfloat16


@contextmanager
def exact_float32() -> Iterator[None]:
    """Switches off TF32, which rounds a GPU's float32 products to 10 bits, and restores the user's choice."""
    backends: Any = torch.backends
    if hasattr(backends.cudnn, "conv"):  # from torch 2.9, where the older switch fails once these are used
        switches = backends.cuda.matmul, backends.cudnn.conv
        name, off = "fp32_precision", "ieee"
    else:
        switches = backends.cuda.matmul, backends.cudnn
        name, off = "allow_tf32", False  # type: ignore
    with ExitStack() as undo:
        for switch in switches:
            undo.callback(setattr, switch, name, getattr(switch, name))
            setattr(switch, name, off)
        yield


def placement(needed: int, device: str) -> dict[str, object]:
    """The arguments for `from_pretrained` that put a model on one device, or on all GPUs if it needs them."""
    usable = gpus(device)
    if len(usable) < 2:
        return {"device_map": f"cuda:{usable[0]}" if usable else device}
    free = {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in usable}
    emptiest = max(free, key=free.__getitem__)
    if needed <= free[emptiest]:
        return {"device_map": f"cuda:{emptiest}"}
    return {"device_map": "balanced", "max_memory": free}


def release() -> None:
    """Returns freed memory to the system, as each allocator would otherwise keep it."""
    gc.collect()
    torch.cuda.empty_cache()
    if kind() == "mps":
        torch.mps.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
