"""How often a map peaks in a box of the object, for objects whose boxes cover 1.5 to 30% of a photo."""

import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import typer

import vlmcd
from benchmarks.resampling import Scores, interval, mean_of, resumed
from vlmcd.settings import DEFAULT_MODEL
from vlmcd.text.nouns import is_there

SIDE = 256


def masks(instances: Path) -> dict[str, dict[str, np.ndarray]]:
    """For each photo and class, the union of its boxes."""
    coco = json.loads(instances.read_text())
    names, photos = {c["id"]: c["name"] for c in coco["categories"]}, {i["id"]: i for i in coco["images"]}
    found: dict[str, dict[str, np.ndarray]] = defaultdict(
        lambda: defaultdict(lambda: np.zeros((SIDE, SIDE), bool))
    )
    for each in coco["annotations"]:
        photo = photos[each["image_id"]]
        x, y, width, height = SIDE * np.array(each["bbox"]) / ([photo["width"], photo["height"]] * 2)
        mask = found[photo["file_name"]][names[each["category_id"]]]
        mask[round(y) : round(y + height), round(x) : round(x + width)] = True
    return found


def on_object(heat: np.ndarray, mask: np.ndarray) -> bool:
    row, column = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) * SIDE / heat.shape
    return bool(mask[int(row), int(column)])


def main(photos: Path, instances: Path, out: Path, model: str = DEFAULT_MODEL) -> None:
    """Use photos that nothing was chosen on. A map's time is for a photo that is already encoded."""
    loaded, objects = vlmcd.load(model), masks(instances)

    def measure(photo: Path) -> list[Scores]:
        rows = []
        for name, mask in objects[photo.name].items():
            if 0.015 <= mask.mean() <= 0.3:
                question = is_there(name)
                attention = loaded.look(photo, question, by="attention")
                start = time.perf_counter()
                answer = loaded.look(photo, question)
                row = {"name": name, "seconds": time.perf_counter() - start}
                row |= {"chance": mask.mean(), "centre": bool(mask[SIDE // 2, SIDE // 2])}
                rows.append(row | {"attention": on_object(attention, mask), "map": on_object(answer, mask)})
        return rows

    by_photo = resumed(out, sorted(photos.glob("*.jpg")), measure)
    rows = [row for found in by_photo for row in found]
    print(f"{len(rows)} objects. A map takes {np.median([row['seconds'] for row in rows]):.2f} s.")
    for key in ("chance", "centre", "attention", "map"):
        print(key, interval(by_photo, mean_of(key)))


if __name__ == "__main__":
    typer.run(main)
