"""Writes the question files on which zoom is checked, from POPE's adversarial split."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import typer

from vlmcd.evaluate.datasets import pope
from vlmcd.evaluate.items import Item

# Reworded questions whose right answer is the opposite of POPE's label.
OPPOSITES = {
    "negated": ("Is there no {} in the image?", "Is it true that the image doesn't show any {}?"),
    "empty": ("Is the scene empty of any {}?", "Is the picture free of any {}?"),
}
ASKED_FOR = re.compile(r"Is there an? (.+) in the ima?n?ge\?")


def row(item: Item) -> dict[str, str]:
    return {"image": str(Path(str(item.source)).resolve()), "question": item.prompt, "answer": item.truth[0]}


def opposites(items: list[Item]) -> Iterator[dict[str, str]]:
    for number, item in enumerate(items):
        if found := ASKED_FOR.fullmatch(item.prompt):
            answer = "yes" if item.truth == ("no",) else "no"
            for category, forms in OPPOSITES.items():
                question = forms[number // 2 % len(forms)].format(found[1])  # labels alternate
                yield row(item) | {"question": question, "answer": answer, "category": category}


def main(data: Path, out: Path) -> None:
    """Zoom's rule was chosen on the first half of the photos, by name. These files use the other half."""
    items = [item for item in pope.read(data) if item.category == "adversarial"]
    photos = sorted({item.picture for item in items})
    held_out = [item for item in items if item.picture in photos[len(photos) // 2 :]]
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in {"held-out": map(row, held_out), "opposites": opposites(held_out)}.items():
        (out / f"{name}.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in rows))


if __name__ == "__main__":
    typer.run(main)
