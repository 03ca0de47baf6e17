"""InstructBLIP. Its Q-Former reads the question, so only the encoder's output is shared between questions."""

from torch import Tensor, nn

from vlmcd.errors import VlmcdError
from vlmcd.models.families.qformer import QFormerFamily


class InstructBlip(QFormerFamily):
    name = "InstructBLIP"
    model_types = ("instructblip",)
    caption_prompt = "A short image caption:"
    system_place = "to the Q-Former only, before the question"
    bridge_reads_text = True

    def run_bridge(self, hidden: Tensor, text: str, bridge: nn.Module) -> Tensor:
        tokenizer = self.processor.qformer_tokenizer
        device = next(bridge.parameters()).device
        ids = tokenizer(text, split_special_tokens=True, verbose=False, return_tensors="pt")["input_ids"]
        if ids.shape[1] > (most := self.model.config.qformer_config.max_position_embeddings):
            raise VlmcdError(
                f"The prompt takes {ids.shape[1]:,} tokens, and this model's Q-Former reads "
                f"{most:,} at most: shorten the prompt."
            )
        return bridge(hidden.to(device), input_ids=ids.to(device).expand(len(hidden), -1))
