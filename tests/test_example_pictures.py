import json
from pathlib import Path

import numpy as np
import pytest

from vlmcd.examples import scenes
from vlmcd.images import find_images, load_image
from vlmcd.text.vocabulary import Vocabulary

FOLDER = Path(scenes.__file__).with_name("pictures")
ENTRIES = json.loads(FOLDER.with_suffix(".json").read_text(encoding="utf-8"))


def test_every_picture_is_listed_once():
    assert sorted(entry["file"] for entry in ENTRIES) == [path.name for path in find_images(FOLDER)]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["file"])
def test_entry_is_complete(entry):
    assert max(load_image(FOLDER / entry["file"]).size) <= 768
    assert entry["title"] and entry["credit"] and entry["licence"]
    assert set(entry["objects"]) <= set(Vocabulary.default().classes)
    assert len({each["question"] for each in entry["questions"]}) == len(entry["questions"]) > 0
    for each in entry["questions"]:
        assert each["style"] == ("yes-no" if each["truth"] in ("yes", "no") else "one-word")


@pytest.mark.parametrize("name", scenes.SCENES)
def test_shipped_scene_is_what_the_code_draws(name):
    difference = np.asarray(scenes.SCENES[name](), dtype=int) - np.asarray(load_image(FOLDER / name))
    assert np.abs(difference).mean() < 0.5  # Pillow's releases round edges differently
