"""How work is arranged for a device. A GPU's time goes to launching kernels, and a CPU's to arithmetic."""

from dataclasses import dataclass

import torch

from vlmcd.models.family import Family

MOST_PICTURES = 8


@dataclass(frozen=True)
class Policy:
    together: bool = False  # new views go through the model in one batch, padded to one length
    fixed_cache: bool = False  # decoding replays a CUDA graph on a KV cache of fixed shape
    pictures: int | None = 1  # how many an evaluation or training takes at once; None: as memory allows


def fast_policy(family: Family) -> Policy:
    """The policy for a GPU, which also runs on a CPU."""
    language_model = family.decoder.language_model
    spread = len({weight.device for weight in language_model.parameters()}) > 1
    eight_bits = getattr(family.model, "is_loaded_in_8bit", False)  # those kernels cannot be captured
    recordable = family.decoder.fits_a_fixed_cache and not (spread or eight_bits)
    return Policy(together=True, fixed_cache=recordable, pictures=None)


def policy_for(family: Family, device: str) -> Policy:
    return fast_policy(family) if device.startswith("cuda") else Policy()


def pictures_that_fit(device: torch.device, bytes_each: int) -> int:
    """How many pictures fit in a batch. The estimate covers one, and more may use half the free memory."""
    if device.type != "cuda":
        return 1
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = torch.cuda.mem_get_info(device)[0] + unused
    return min(MOST_PICTURES, 1 + free // 2 // bytes_each)
