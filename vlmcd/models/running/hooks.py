"""Finds the user's own code in a model: hooks, patched methods, own modules and own attention functions."""

import inspect
from typing import Any

from torch import nn
from transformers import AttentionInterface

from vlmcd.errors import VlmcdError
from vlmcd.models.family import Family

LIBRARIES = {"torch", "transformers", "kernels", "accelerate", "bitsandbytes", "peft", "vlmcd"}


def is_users_code(function: Any) -> bool:
    """Whether it was defined outside the libraries. `__module__` cannot tell, as `wraps` copies it."""
    function = getattr(function, "func", function)  # accelerate wraps `forward` in a partial
    modules = (
        getattr(one, "__globals__", {}).get("__name__", "") for one in (function, inspect.unwrap(function))
    )
    return any(module.partition(".")[0] not in LIBRARIES for module in modules)


def is_patched(module: nn.Module) -> bool:
    """Whether the user's code sees the module's input: as a pre-hook, or in place of one of its methods."""
    methods = [getattr(module, name, None) for name in ("forward", "_old_forward", "get_image_features")]
    return any(is_users_code(one) for one in (*methods, *module._forward_pre_hooks.values()) if one)


def has_hooks(module: nn.Module) -> bool:
    attention = getattr(getattr(module, "config", None), "_attn_implementation", None)
    own_attention = [AttentionInterface().get(attention)] if hasattr(module, "is_causal") else []
    functions = filter(None, (*module._forward_hooks.values(), *own_attention))
    return is_patched(module) or any(map(is_users_code, functions))


def check_hooks(family: Family) -> bool:
    """Whether the model has any hook. Refuses those that would not act as they do under transformers.

    We call the encoder, the bridge, the language model and its head ourselves. So the modules around them
    never run, and the encoder and the language model get other arguments than transformers gives them.
    """
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        raise VlmcdError("vlmcd cannot run a global module hook: register it on the layers that it is for.")
    hooked = {name: module for name, module in family.model.named_modules() if has_hooks(module)}
    entries = {family.encoder, family.decoder.language_model}
    head = family.model.get_output_embeddings()
    run_twice = set(family.encoder.modules()) & set(family.bridge.modules())  # Qwen's mergers
    for name, module in hooked.items():
        never_runs = any(part in entries or part is head for part in [*module.modules()][1:])
        gets_other_arguments = module in entries and is_patched(module)
        if never_runs or gets_other_arguments or run_twice.intersection(module.modules()):
            raise VlmcdError(
                f"vlmcd calls the model's parts separately, so it cannot run the hook or patch on "
                f"{name or 'the whole model'}: move it into the vision encoder or the language model."
            )
    return bool(hooked)
