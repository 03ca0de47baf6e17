"""Writes the one-word questions on which focus is tried: lettering on photos, and our example pictures."""

import json
import random
from pathlib import Path

import typer
from PIL import ImageDraw, ImageFont

from vlmcd.examples.gallery import labelled_questions
from vlmcd.images import load_image

WORDS = "market harbour violet engine pencil forest castle window silver garden bridge yellow".split()  # noqa: SIM905


def main(photos: Path, out: Path, count: int = 24) -> None:
    out.mkdir(parents=True, exist_ok=True)
    generator = random.Random(0)
    rows = []
    for path in sorted(photos.glob("*.jpg"))[:count]:
        photo = load_image(path).copy()
        word = generator.choice(WORDS)
        draw = ImageDraw.Draw(photo)
        font = ImageFont.load_default(generator.uniform(0.014, 0.024) * photo.width)
        place = generator.uniform(0.05, 0.8) * photo.width, generator.uniform(0.05, 0.9) * photo.height
        left, top, right, bottom = draw.textbbox(place, word.upper(), font)
        draw.rectangle((left - 4, top - 4, right + 4, bottom + 4), "white")
        draw.text(place, word.upper(), "black", font)
        photo.save(out / f"{path.stem}.png")
        question = "What word is on the white label?"
        rows.append(
            {"image": f"{path.stem}.png", "question": question, "answer": word, "category": "lettering"}
        )
    rows += [
        {"image": str(each.picture), "question": each.question, "answer": each.truth, "category": "one-word"}
        for each in labelled_questions()
        if each.truth not in ("yes", "no")
    ]
    (out / "questions.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    typer.run(main)
