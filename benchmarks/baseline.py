"""The plain transformers code that a user would write: one pass per view, then one per stream per token."""

from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from vlmcd.adapters.format import Adapter
from vlmcd.adapters.weights import adapted_bridge
from vlmcd.methods.views import Views, add_noise
from vlmcd.settings import VIEWS, Settings


class Baseline:
    def __init__(self, name: str) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.dtype = torch.bfloat16 if self.device == "cuda" else torch.float32
        self.model = AutoModelForImageTextToText.from_pretrained(
            name, dtype=self.dtype, device_map=self.device, use_kernels=False
        ).requires_grad_(False)
        self.adapter: Adapter | None = None
        self.processor = AutoProcessor.from_pretrained(name)
        self.processor.image_processor.do_image_splitting = False

    def inputs(self, picture: Image.Image, question: str, noise: tuple[int, int] | None = None) -> Any:
        message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
        text = self.processor.apply_chat_template([message], add_generation_prompt=True)
        inputs = self.processor(text=text, images=[picture], return_tensors="pt")
        if noise:
            inputs["pixel_values"] = add_noise(inputs["pixel_values"], *noise)
        return inputs.to(self.device, self.dtype)

    def first_pass(self, path: Path, question: str) -> float:
        return float(self.model(**self.inputs(Image.open(path).convert("RGB"), question)).logits[0, -1].max())

    def vscode(self, path: Path, question: str, tokens: int) -> list[int]:
        """Writes only the contrasted answer, whereas vlmcd writes the plain one too."""
        views = Views(Image.open(path).convert("RGB"), Settings())
        chosen = [views[name] for name in ("original", *VIEWS)]
        outputs = [self.model(**self.inputs(view.draw(), question, view.noise)) for view in chosen]

        def p(output: Any) -> torch.Tensor:
            return output.logits[0, -1].float().softmax(-1)

        original = outputs[0]
        contrast = max(outputs[1:], key=lambda output: (p(original) - p(output)).norm())
        written = []
        while True:
            q = (2 * p(original) - p(contrast)).masked_fill(p(original) < 0.1 * p(original).max(), -2)
            token = q.argmax().view(1, 1)
            written.append(int(token))
            if len(written) == tokens or written[-1] == self.model.generation_config.eos_token_id:
                return written
            original, contrast = (self.model(input_ids=token, cache=o.cache) for o in (original, contrast))

    def generate(self, path: Path, question: str, **options: Any) -> list[int]:
        inputs = self.inputs(Image.open(path).convert("RGB"), question)
        (tokens,) = self.model.generate(**inputs, do_sample=False, **options)
        return tokens[inputs["input_ids"].shape[1] :].tolist()

    def use_adapter(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.connectors = self.model.model.connector, adapted_bridge(self.model.model.connector, adapter)

    def captions(self, path: Path) -> None:
        assert self.adapter
        prompt = self.adapter.info.prompt
        options = {"max_new_tokens": 160, "no_repeat_ngram_size": 3}
        self.generate(path, prompt, **options)
        self.generate(path, prompt, min_new_tokens=self.adapter.info.usual_tokens, **options)
        self.model.model.connector = self.connectors[1]
        self.generate(path, prompt, **options)
        self.model.model.connector = self.connectors[0]
