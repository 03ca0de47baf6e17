"""Streams for T5, whose encoder reads the prompt and whose decoder writes the answer.

A stream's `rest` holds each layer's keys and values for the prompt, and then each layer's for the answer.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache

from vlmcd.models.streams import Batch, Decoder, KeysValues, Prompt, Stream, length_of, row_of, stacked


class EncoderDecoder(Decoder):
    def __init__(self, t5: Any) -> None:
        super().__init__(t5, t5.lm_head)
        self.start = t5.config.decoder_start_token_id

    def read(self, prompts: Sequence[Prompt]) -> Tensor:
        embeds = torch.stack([prompt.embeds for prompt in prompts])
        return self.language_model.encoder(inputs_embeds=embeds).last_hidden_state

    def write(
        self,
        embeds: Tensor,
        read: Tensor,
        cache: Any,
        mask: Tensor | None = None,
        written: Tensor | None = None,
    ) -> Tensor:
        """[streams, tokens, width] -> the last hidden states, alike. The mask is over what was read."""
        return self.language_model.decoder(
            inputs_embeds=embeds,
            encoder_hidden_states=read,
            encoder_attention_mask=None if mask is None else mask.to(embeds.device),
            attention_mask=None if written is None else written.to(embeds.device),
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state

    def logits(self, hidden: Tensor) -> Tensor:
        config = self.language_model.config
        return super().logits(hidden * config.d_model**-0.5 if config.scale_decoder_outputs else hidden)

    def prefix(self, prompt: Prompt) -> KeysValues:
        return []  # the encoder attends both ways, so every key depends on the question

    def prefill(self, prompts: Sequence[Prompt], prefixes: Sequence[KeysValues]) -> list[Stream]:
        answer, prompt = DynamicCache(), DynamicCache()
        starts = torch.stack([self.embed([self.start, *one.opening]) for one in prompts])
        logits = self.logits(
            self.write(starts, self.read(prompts), EncoderDecoderCache(answer, prompt))[:, -1]
        )
        return [
            Stream(logits[row].clone(), [], row_of(prompt, row) + row_of(answer, row), next_position=0)
            for row in range(len(prompts))
        ]

    def join(self, streams: Sequence[Stream]) -> Batch:
        return EncoderDecoderBatch(self, streams)

    def text_logits(self, prompt: Prompt, tokens: Sequence[int]) -> Tensor:
        embeds = self.embed([self.start, *tokens[:-1]])
        return self.logits(self.write(embeds[None], self.read([prompt]), None)[0])


class EncoderDecoderBatch(Batch):
    decoder: EncoderDecoder

    def __init__(self, decoder: EncoderDecoder, streams: Sequence[Stream]) -> None:
        layers = len(streams[0].rest) // 2
        lengths = torch.tensor([length_of(stream.rest) for stream in streams])
        self.decoder, self.length = decoder, int(lengths.max())
        self.cache = EncoderDecoderCache(
            stacked([stream.rest[layers:] for stream in streams]),
            stacked([stream.rest[:layers] for stream in streams]),
        )
        self.padding = self.length - lengths
        written = torch.tensor([length_of(stream.rest[layers:]) for stream in streams])
        self.positions = written - written.max()  # T5's are relative, so these only count the padding

    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        self.keep(rows)
        embeds = self.decoder.embed(tokens)[:, None]
        read = embeds.new_zeros(len(rows), self.length, 1)  # only its length counts, as its keys are cached
        mask = torch.arange(self.length) >= self.padding[:, None]
        written = torch.arange(self.cache.get_seq_length() + 1) >= -self.positions[:, None]
        return self.decoder.write(embeds, read, self.cache, mask, written)[:, 0]
