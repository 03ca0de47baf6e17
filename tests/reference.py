"""The obvious way to do each thing, with plain transformers: no cache, no batch, none of our code."""

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor


class Reference:
    def __init__(self, name):
        self.model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32, use_kernels=False)
        self.processor = AutoProcessor.from_pretrained(name)
        self.end = self.model.generation_config.eos_token_id

    def inputs(self, picture, question, tiling=False):
        message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
        text = self.processor.apply_chat_template([message], add_generation_prompt=True)
        return dict(
            self.processor(text=text, images=[picture], do_image_splitting=tiling, return_tensors="pt")
        )

    @torch.no_grad()
    def probabilities(self, inputs, written=()):
        ids = torch.cat([inputs["input_ids"], torch.tensor([written], dtype=torch.long)], 1)
        output = self.model(input_ids=ids, pixel_values=inputs["pixel_values"], use_cache=False)
        return output.logits[0, -1].softmax(-1)

    @torch.no_grad()
    def embeds(self, inputs):
        """The prompt with its picture filled in, which spares a real model its encoder at every token."""
        features = self.model.model.get_image_features(inputs["pixel_values"]).pooler_output[0]
        embeds = self.model.get_input_embeddings()(inputs["input_ids"][0])
        embeds[inputs["input_ids"][0] == self.model.config.image_token_id] = features
        return embeds

    @torch.no_grad()
    def contrasted(self, original, views, count, every_token=False, alpha=1.0, beta=0.1):
        streams, written = [self.embeds(inputs) for inputs in (original, *views)], []
        while len(written) < count and self.end not in written:
            tail = self.model.get_input_embeddings()(torch.tensor(written, dtype=torch.long))
            outputs = [self.model(inputs_embeds=torch.cat([s, tail])[None], use_cache=False) for s in streams]
            p, *others = [output.logits[0, -1].softmax(-1) for output in outputs]
            farthest = max(range(len(others)), key=lambda row: (p - others[row]).norm())
            q = (1 + alpha) * p - alpha * others[farthest]
            q[p < beta * p.max()] = 0
            written.append(int(q.argmax() if q.max() > 0 else p.argmax()))
            if not every_token:
                streams = [streams[0], streams[1 + farthest]]
        return written

    def generate(self, inputs, **options):
        return self.model.generate(**inputs, do_sample=False, **options)[
            0, inputs["input_ids"].shape[1] :
        ].tolist()
