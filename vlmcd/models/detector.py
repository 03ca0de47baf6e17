"""Finds the objects that a question asks about, for CRG to black out."""

from PIL import Image

from vlmcd.settings import Box


def find_boxes(picture: Image.Image, question: str) -> tuple[Box, ...]:
    raise NotImplementedError
