"""Guards model calls: they run one at a time and without gradients, and fail with a plain sentence."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from vlmcd.errors import VlmcdError
from vlmcd.models.devices import exact_float32
from vlmcd.models.memory import is_out_of_memory

InputT = TypeVar("InputT")
OutputT = TypeVar("OutputT")
# cuDNN's kernel is left out, as it makes a slow new plan for every sequence length.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
OUT_OF_MEMORY = (
    "The model ran out of memory: use fewer views, a shorter answer, a lower precision or a smaller model."
)


class OutOfMemory(VlmcdError):
    pass


def finite(logits: Tensor) -> Tensor:
    if not logits.sum().isfinite():
        raise VlmcdError("The model gave numbers that are not finite: try precision full, or no adapter.")
    return logits


@contextmanager
def guarded(lock: "threading.RLock", free_memory: Callable[[], None]) -> Iterator[None]:
    with lock, torch.no_grad(), exact_float32(), sdpa_kernel(ATTENTION_KERNELS):
        try:
            yield
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            free_memory()
            raise OutOfMemory(OUT_OF_MEMORY) from None


def as_memory_allows(
    work: Callable[[Sequence[InputT]], OutputT],
    items: Sequence[InputT],
    most: int,
    fitting: Callable[[Sequence[InputT]], int] = len,
) -> Iterator[OutputT]:
    """Works through the items in batches of up to `most`, which `fitting` may make smaller.

    When memory runs out, the caches are emptied and it goes on with batches of half the size.
    """
    done = 0
    retried_alone = False
    while done < len(items):
        count = fitting(items[done : done + most])
        try:
            result = work(items[done : done + count])
        except OutOfMemory:
            if count == 1 and retried_alone:
                raise
            most = max(1, count // 2)
            retried_alone = count == 1
            continue
        done += count
        retried_alone = False
        yield result
