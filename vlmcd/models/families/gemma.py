"""What the families with a Gemma language model share: their logits may be soft-capped."""

from functools import cached_property

from torch import Tensor, nn

from vlmcd.models.decoder.streams import Decoder
from vlmcd.models.family import Family


class SoftCappedHead(nn.Module):
    """Squeezes the logits smoothly into the range from -cap to cap."""

    def __init__(self, head: nn.Module, cap: float) -> None:
        super().__init__()
        self.head = head
        self.cap = cap

    def forward(self, hidden: Tensor) -> Tensor:
        return (self.head(hidden) / self.cap).tanh() * self.cap


class GemmaFamily(Family):
    @cached_property
    def decoder(self) -> Decoder:
        cap = getattr(self.model.config.text_config, "final_logit_softcapping", None)
        head = SoftCappedHead(self.model.lm_head, cap) if cap else self.model.lm_head
        return self.decoder_class(self.model.model.language_model, head)
