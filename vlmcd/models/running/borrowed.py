"""The backend for a model that the user has loaded, and may edit or hook between any two calls.

It runs the user's own modules, with no faster replacements and no CUDA graphs. The caches are emptied
whenever the model has changed. While it has hooks nothing is cached, and each stream runs alone and
unpadded, so that a hook sees the tensors that it would see in transformers' `generate`.
"""

import math
import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from vlmcd.cases.types import ModelInfo
from vlmcd.errors import VlmcdError
from vlmcd.models.decoder.streams import Decoder, Prompt, Stream, StreamBatch
from vlmcd.models.family import Family
from vlmcd.models.memory import Estimate
from vlmcd.models.running.backend import Backend, GuardedBatch
from vlmcd.models.running.hooks import check_hooks
from vlmcd.models.running.prefill import Reader, Ready, Source

INTEGER_OF_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
BOOKKEEPING = {*vars(nn.Module()), "_output_capturing_hooks_installed"}


def checksum(tensor: Tensor) -> object:
    """A checksum of a tensor's values. They must be read, as an edit through `.data` leaves no other trace.

    Exact row sums of the bits catch a changed value, and column sums catch swaps and flipped signs.
    """
    if tensor.is_meta or type(tensor.data) is not Tensor:
        return object()  # it cannot be read, so it always counts as changed
    rows = tensor.data.reshape(-1, math.gcd(tensor.numel(), 1024))
    bits = rows.view(INTEGER_OF_SIZE[rows.element_size()])
    sums = bits.sum(1, dtype=bits.dtype), rows.sum(0, dtype=rows.dtype)
    return zlib.crc32(torch.cat([one.view(torch.uint8) for one in sums]).cpu().numpy().data)


def attributes_of(module: nn.Module) -> dict[str, object]:
    """Plain values are described by their content, and other objects by their identity."""
    plain = int | float | str | list | tuple | dict
    own = {name: value for name, value in vars(module).items() if name not in BOOKKEEPING}
    return {name: value if isinstance(value, plain) else id(value) for name, value in own.items()}


def model_state(model: Any) -> list[object]:
    """Changes with any module, weight, buffer, config value or attribute, such as a LoRA's scale."""
    attributes = [(id(module), attributes_of(module)) for module in model.modules()]
    tensors = [*model.parameters(), *model.buffers()]
    return [repr(attributes), model.config.to_dict(), *map(checksum, tensors)]


@contextmanager
def set_for_inference(family: Family) -> Iterator[None]:
    """Freezes the model and puts it in eval mode, and afterwards restores it as the user had it."""
    with ExitStack() as undo:

        def change(owner: object, name: str, value: object) -> None:
            if (before := getattr(owner, name, value)) != value:
                undo.callback(setattr, owner, name, before)
                setattr(owner, name, value)

        for weight in family.model.parameters():
            change(weight, "requires_grad", False)
        for module in family.model.modules():
            change(module, "training", False)
            change(module, "support_avx512bf16_for_cpu", False)  # that bitsandbytes kernel has no gradient
        language_model = family.decoder.language_model
        if any(kernel in language_model.config._attn_implementation for kernel in ("flash", "flex")):
            # These kernels take no 4D mask. The other two compute the same attention.
            fallback = "sdpa" if language_model._supports_sdpa else "eager"
            change(language_model.config, "_attn_implementation", fallback)
        yield


class SeparateBatch(StreamBatch):
    """Advances each stream in a model call of its own."""

    def __init__(self, decoder: Decoder, streams: Sequence[Stream]) -> None:
        self.decoder = decoder
        self.singles = [decoder.join([stream]) for stream in streams]

    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        # A row that forks gets its own KV cache, and shares the model.
        self.singles = [
            deepcopy(self.singles[row], {id(self.decoder): self.decoder})
            if row in rows[:place]
            else self.singles[row]
            for place, row in enumerate(rows)
        ]
        hidden = [one.step([0], [token]) for one, token in zip(self.singles, tokens, strict=True)]
        self.tapped = [one.tapped[0] if one.tapped else {} for one in self.singles]
        return torch.cat(hidden)


class BorrowedBackend(Backend):
    def __init__(self, family: Family, info: ModelInfo, needs: Estimate, digest: Callable[[], str]) -> None:
        def digest_unless_hooked() -> str:
            """No digest can describe a hook, so a model with hooks never resumes a run."""
            return secrets.token_hex(8) if self.hooked() else digest()

        super().__init__(family, info, needs.cache, needs.working, digest_unless_hooked)
        self._placement = family.model.dtype, family.model.device
        self._cached_state: list[object] | None = None  # the state of the model that filled the caches
        self._may_have_changed = True
        self.hooked()  # a hook that cannot run is refused at once

    def hooked(self) -> bool:
        for part in ("bridge", "decoder", "end_tokens"):  # the user may have replaced one
            vars(self.family).pop(part, None)
        hooked = check_hooks(self.family)
        self.family.shares_prefix = not hooked  # a hook should see the whole prompt in one pass
        return hooked

    @contextmanager
    def running(self) -> Iterator[None]:
        if (self.family.model.dtype, self.family.model.device) != self._placement:
            raise VlmcdError("The model was converted or moved after vlmcd.load: call vlmcd.load again.")
        with super().running(), set_for_inference(self.family):
            self._may_have_changed = True
            self.store = None  # its key would name the weights as they were when the run began
            yield

    @property
    def _reader(self) -> Reader:  # type: ignore[override]
        """Compares the model with its last state, once for each model call that uses the caches."""
        if self._may_have_changed:
            state = None if self.hooked() else model_state(self.family.model)
            if state is None or state != self._cached_state:
                self.forget_views()
            self._cached_state = state
            self._may_have_changed = False
        return super()._reader

    def prefill(self, sources: Iterable[Source]) -> Iterator[dict[Source, Ready]]:
        unique = list(dict.fromkeys(sources))
        for batch in [[source] for source in unique] if self.hooked() else [unique]:
            yield from super().prefill(batch)

    def next_logits(self, sources: Iterable[Source]) -> Iterator[dict[Source, Tensor]]:
        if not self.hooked():
            return super().next_logits(sources)
        return ({source: one.stream.logits for source, one in some.items()} for some in self.prefill(sources))

    def batch_size(self, prompts: Sequence[Prompt]) -> int:
        return 1 if self.hooked() else super().batch_size(prompts)

    def join(self, streams: Sequence[Stream]) -> GuardedBatch:
        with self.running():
            decoder = self.family.decoder
            batch = SeparateBatch(decoder, streams) if self.hooked() else decoder.join(streams)
            return GuardedBatch(self, batch, streams)
