"""Streams for T5, whose encoder reads the prompt and whose decoder writes the answer.

A stream's `rest` holds each layer's keys and values for the prompt, and then each layer's for the answer.
It has no `prefix`: the encoder attends both ways, so every key depends on the question.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, EncoderDecoderCache

from vlmcd.errors import VlmcdError
from vlmcd.models.decoder.kv_cache import KeysValues, length_of, rows_of, stacked
from vlmcd.models.decoder.streams import Decoder, Prompt, Stream, StreamBatch


class EncoderDecoder(Decoder):
    fits_a_fixed_cache = False

    def __init__(self, t5: Any) -> None:
        super().__init__(t5, t5.lm_head)
        self.start = t5.config.decoder_start_token_id

    def run_decoder(self, embeds: Tensor, encoded: Tensor, cache: Any, **masks: Tensor) -> Tensor:
        """Runs the decoder, from embeddings to last hidden states. Both are [streams, tokens, width]."""
        return self.language_model.decoder(
            inputs_embeds=embeds,
            encoder_hidden_states=encoded,
            cache=cache,
            use_cache=cache is not None,
            **{name: mask.to(embeds.device) for name, mask in masks.items()},
        ).last_hidden_state

    def logits(self, hidden: Tensor) -> Tensor:
        config = self.language_model.config
        return super().logits(hidden * config.d_model**-0.5 if config.scale_decoder_outputs else hidden)

    def answer_states(self, prompts: Sequence[Prompt], cache: Any = None) -> list[Tensor]:
        embeds = pad_sequence([prompt.embeds for prompt in prompts], batch_first=True)
        lengths = torch.tensor([len(prompt.embeds) for prompt in prompts])
        mask = (torch.arange(embeds.shape[1]) < lengths[:, None]).to(embeds.device)
        encoded = self.language_model.encoder(inputs_embeds=embeds, attention_mask=mask).last_hidden_state
        answers = [self.embed([self.start, *prompt.opening]) for prompt in prompts]
        padded = pad_sequence(answers, batch_first=True)
        hidden = self.run_decoder(padded, encoded, cache, encoder_attention_mask=mask)
        return [row[: len(answer)] for row, answer in zip(hidden, answers, strict=True)]

    def prefill(self, prompts: Sequence[Prompt], prefixes: Sequence[KeysValues]) -> list[Stream]:
        if any(prompt.probe for prompt in prompts):
            raise VlmcdError("Reading or changing layers needs a decoder-only model, and this one is a T5.")
        written, read = DynamicCache(), DynamicCache()
        states = self.answer_states(prompts, EncoderDecoderCache(written, read))
        logits = self.logits(torch.stack([hidden[-1] for hidden in states]))
        questions = rows_of(read, [(row, 0, len(prompt.embeds)) for row, prompt in enumerate(prompts)])
        answers = rows_of(written, [(row, 0, len(hidden)) for row, hidden in enumerate(states)])
        return [
            Stream(row.clone(), [], question + answer, 0, prompt.parts)
            for row, question, answer, prompt in zip(logits, questions, answers, prompts, strict=True)
        ]

    def join(self, streams: Sequence[Stream]) -> StreamBatch:
        return EncoderDecoderBatch(self, streams)


class EncoderDecoderBatch(StreamBatch):
    def __init__(self, decoder: EncoderDecoder, streams: Sequence[Stream]) -> None:
        layers = len(streams[0].rest) // 2
        written, read = [one.rest[layers:] for one in streams], [one.rest[:layers] for one in streams]
        self.decoder = decoder
        self.cache = EncoderDecoderCache(stacked(written), stacked(read))
        lengths = torch.tensor([[length_of(row) for row in rows] for rows in (written, read)]).T
        self.starts = lengths.amax(0) - lengths
        self.prompt_length = int(lengths[:, 1].max())

    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        if list(rows) != list(range(len(self.starts))):
            self.cache.reorder_cache(torch.tensor(rows))
            self.starts = self.starts[list(rows)]
        embeds = self.decoder.embed(tokens)[:, None]
        return self.decoder.run_decoder(
            embeds,
            embeds.new_zeros(len(rows), self.prompt_length, 1),  # only its length is read, as keys are cached
            self.cache,
            attention_mask=torch.arange(self.cache.get_seq_length() + 1) >= self.starts[:, :1],
            encoder_attention_mask=torch.arange(self.prompt_length) >= self.starts[:, 1:],
        )[:, 0]
