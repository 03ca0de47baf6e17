"""An adapter's weights: the difference between a trained bridge and the model's own."""

import copy

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vlmcd.adapters.format import WEIGHTS_FILE, Adapter
from vlmcd.errors import VlmcdError

SAMPLES = 32


def signature(*modules: nn.Module) -> tuple[float, ...]:
    """Evenly spaced values from each module's largest tensor: enough to tell two models apart."""
    largest = [max(module.parameters(), key=torch.numel).detach().flatten() for module in modules]
    return tuple(value for flat in largest for value in flat[:: len(flat) // SAMPLES + 1].float().tolist())


def difference(trained: nn.Module, base: nn.Module, rank: int | None) -> dict[str, Tensor]:
    """The trained weights minus the base weights, by name.

    A large matrix is cut to this rank by SVD, and stored as the two factors `NAME.left` and `NAME.right`.
    """
    tensors = {}
    for (name, new), old in zip(trained.named_parameters(), base.parameters(), strict=True):
        change = new.detach().float().cpu() - old.detach().float().cpu()
        if rank and change.dim() == 2 and rank * sum(change.shape) < change.numel():
            left, values, right = torch.linalg.svd(change, full_matrices=False)
            tensors[f"{name}.left"] = (left[:, :rank] * values[:rank]).contiguous()
            tensors[f"{name}.right"] = right[:rank].half().contiguous()
        else:
            tensors[name] = change
    return tensors


def adapted_bridge(base: nn.Module, adapter: Adapter) -> nn.Module:
    """A copy of the bridge with the adapter's update added. The model itself never changes.

    The copy is in float32, because 16 bits would round small updates away.
    """
    bridge = copy.deepcopy(base).float().requires_grad_(False)
    try:
        tensors = load_file(adapter.folder / WEIGHTS_FILE)
        for name, weight in bridge.named_parameters():
            if name in tensors:
                change = tensors[name].float()
            else:
                left, right = tensors[f"{name}.left"], tensors[f"{name}.right"]
                if (len(left), right.shape[-1]) != weight.shape:
                    raise ValueError(name)
                change = left.float() @ right.float()
            if change.shape != weight.shape or not change.isfinite().all():
                raise ValueError(name)
            weight.add_(change.to(weight.device))
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError, TypeError, IndexError):
        raise VlmcdError(f"The adapter {adapter.name} has a damaged {WEIGHTS_FILE}.") from None
    return bridge
