"""What BLIP-2 and InstructBLIP share: a Q-Former sums up the picture in a few tokens that lead the prompt."""

from functools import cached_property
from typing import Any

from torch import Tensor, nn

from vlmcd.models.decoder.encoder_decoder import EncoderDecoder
from vlmcd.models.decoder.streams import Decoder
from vlmcd.models.family import Family, Layout, Message
from vlmcd.models.geometry import square_places

T5_CONTEXT = 512  # what it was trained on: its relative positions set no limit of their own


class QFormerBridge(nn.Module):
    """The query tokens, the Q-Former and the projection, as one module that can be copied and trained."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.query_tokens, self.qformer = model.query_tokens, model.qformer
        self.language_projection = model.language_projection

    def forward(self, hidden: Tensor, **text: Tensor) -> Tensor:
        hidden = hidden.to(self.qformer.dtype)
        queries = self.query_tokens.expand(len(hidden), -1, -1)
        output = self.qformer(query_embeds=queries, encoder_hidden_states=hidden, **text)
        answers = output.last_hidden_state[:, : self.query_tokens.shape[1]]
        return self.language_projection(answers.to(self.language_projection.weight.dtype))


class QFormerFamily(Family):
    tokens_have_places = False

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        return config.num_query_tokens

    @property
    def placeholder(self) -> int:
        return -1  # older checkpoints have no image token

    @property
    def encoder(self) -> Any:
        return self.model.vision_model

    @cached_property
    def bridge(self) -> nn.Module:
        return QFormerBridge(self.model)

    @property
    def is_t5(self) -> bool:
        return not self.model.config.use_decoder_only_language_model

    @cached_property
    def decoder(self) -> Decoder:
        language = self.model.language_model
        return EncoderDecoder(language) if self.is_t5 else Decoder(language.model, language.lm_head)

    @property
    def context_length(self) -> int:
        return T5_CONTEXT if self.is_t5 else super().context_length

    def places(self, size: tuple[int, int], layout: Layout) -> Tensor:
        return square_places(1 + self.patches(self.model.config))

    def two_way(self, picture: tuple[int, int], length: int) -> tuple[int, int]:
        return 0, length if self.is_t5 else 0

    def chat(self, message: Message) -> str:
        return message.transcript

    def token_ids(self, message: Message) -> list[int]:
        image_tokens = self.view_tokens(self.model.config) * message.has_picture
        return [self.placeholder] * image_tokens + self.tokenizer(self.chat(message))["input_ids"]

    @cached_property
    def end_tokens(self) -> list[int]:
        """Only the tokenizer's end token, since InstructBLIP Vicuna's config wrongly names `<s>`."""
        return [self.tokenizer.eos_token_id]
