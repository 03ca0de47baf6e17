"""What `vlmcd ask PHOTO QUESTION` does, as a plain transformers script that imports nothing of ours.

It writes the plain answer and VSCoDe's. Its crop, erased part and noise are not the same random ones as ours.
"""

import copy
import sys
from typing import Any

import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from transformers import AutoModelForImageTextToText, AutoProcessor

MOST_TOKENS = 64


def altered_copies(photo: Image.Image) -> list[Image.Image]:
    middle = photo.width // 4, photo.height // 4, 3 * photo.width // 4, 3 * photo.height // 4
    erased = photo.copy()
    erased.paste((0, 0, 0), middle)
    edges = photo.convert("L").filter(ImageFilter.FIND_EDGES).convert("RGB")
    sharp = ImageEnhance.Sharpness(photo).enhance(2)
    return [ImageOps.invert(photo), photo.rotate(180), photo.crop(middle), erased, sharp, edges]


def probabilities(output: Any) -> torch.Tensor:
    return output.logits[0, -1].softmax(-1)


@torch.no_grad()
def main(name: str, path: str, question: str) -> None:
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32, use_kernels=False)
    processor = AutoProcessor.from_pretrained(name)
    message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
    prompt = processor.apply_chat_template([message], add_generation_prompt=True)
    photo = Image.open(path).convert("RGB")
    inputs = [
        processor(text=prompt, images=[view], do_image_splitting=False, return_tensors="pt")
        for view in (photo, *altered_copies(photo), photo)
    ]
    pixels = inputs[-1]["pixel_values"]
    inputs[-1]["pixel_values"] = 0.86 * pixels + 0.5 * torch.randn_like(pixels)
    original, *others = (model(**one) for one in inputs)
    contrast = max(others, key=lambda other: (probabilities(original) - probabilities(other)).norm())

    for streams in ([copy.deepcopy(original)], [original, contrast]):
        written: list[int] = []
        while len(written) < MOST_TOKENS and model.generation_config.eos_token_id not in written:
            if written:
                streams = [model(input_ids=torch.tensor([written[-1:]]), cache=one.cache) for one in streams]
            p, q = probabilities(streams[0]), probabilities(streams[-1])
            written.append(int((2 * p - q).masked_fill(p < 0.1 * p.max(), -2).argmax()))
        print(processor.decode(written, skip_special_tokens=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
