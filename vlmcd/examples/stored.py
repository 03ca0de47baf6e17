"""Real runs that ship with the package. They are case documents that share one folder of pictures."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from PIL import Image

from vlmcd.cases.document import AnyCase, dump_document, load_document
from vlmcd.files import write_atomically
from vlmcd.settings import look_up

FOLDER = Path(__file__).with_name("runs")


@cache
def stored_case(name: str) -> AnyCase:
    """A stored run by name. `ask` and `caption` open their tabs, and the lessons use the others."""
    path = look_up("stored case", name, {path.stem: path for path in sorted(FOLDER.glob("*.json"))})
    return load_document(path.read_bytes(), _picture, path.stem)


@cache
def _picture(file: str) -> Image.Image:
    with Image.open(FOLDER / file) as picture:
        pixels = picture.convert("RGB")
    pixels.info = {}
    return pixels


def store(cases: Mapping[str, AnyCase], folder: Path = FOLDER) -> None:
    """Writes these cases, and removes the pictures that no case in the folder names any more."""

    def put(label: str, picture: Image.Image) -> str:
        digest = hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest()
        path = folder / f"{digest[:16]}.webp"
        if not path.exists():
            picture.save(path, lossless=True)
        return path.name

    folder.mkdir(exist_ok=True)
    for name, case in cases.items():
        write_atomically(folder / f"{name}.json", dump_document(case, put))
    documents = "".join(path.read_text(encoding="utf-8") for path in folder.glob("*.json"))
    for path in folder.glob("*.webp"):
        if path.name not in documents:
            path.unlink()
