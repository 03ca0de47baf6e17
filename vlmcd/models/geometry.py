"""Where a model's image tokens lie in the whole photo.

A token's place is its box: left, top, right and bottom, as shares of the photo's width and height. The places
of a view are a tensor [tokens, 4]. A place may reach past the photo, into padding.
"""

import math
from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from vlmcd.settings import Box

WHOLE: Box = (0, 0, 1, 1)


def cells(rows: int, columns: int, box: Box = WHOLE) -> Tensor:
    """The places of a grid over this part of the photo, row by row."""
    xs, ys = torch.linspace(box[0], box[2], columns + 1), torch.linspace(box[1], box[3], rows + 1)
    edges = xs[None, :-1], ys[:-1, None], xs[None, 1:], ys[1:, None]
    return torch.stack(torch.broadcast_tensors(*edges), -1).flatten(0, 1)


def tiles(rows: int, columns: int, side: int, box: Box = WHOLE) -> Tensor:
    """The places of a grid of tiles, one tile after another. Each tile has `side` by `side` tokens."""
    return torch.cat([cells(side, side, tuple(tile)) for tile in cells(rows, columns, box).tolist()])


def square_places(count: int, box: Box = WHOLE) -> Tensor:
    """The places of a square grid, after an empty place for the class token if there is one."""
    side = math.isqrt(count)
    return torch.cat([torch.zeros(count - side**2, 4), cells(side, side, box)])


def tiles_then_whole(rows: int, columns: int, count: int) -> Tensor:
    """The places of any tiles and then of the whole photo, each of which has `count` tokens."""
    whole = square_places(count)
    return torch.cat([tiles(rows, columns, math.isqrt(count)), whole]) if rows else whole


def middle_square(size: tuple[int, int]) -> Box:
    across, down = (min(size) / side for side in size)
    return (1 - across) / 2, (1 - down) / 2, (1 + across) / 2, (1 + down) / 2


def at_most_oblong(picture: Image.Image, ratio: int) -> Image.Image:
    """Limits the aspect ratio by stretching the short side, as processors refuse very thin pictures."""
    shortest = math.ceil(max(picture.size) / ratio)
    return picture.resize((max(picture.width, shortest), max(picture.height, shortest)))


def from_patches(patches: Tensor) -> Tensor:
    """Joins square RGB patches, [rows, columns, side * side * 3], into a picture, [3, height, width]."""
    rows, columns, numbers = patches.shape
    side = math.isqrt(numbers // 3)
    return patches.view(rows, columns, side, side, 3).permute(4, 0, 2, 1, 3).reshape(3, rows * side, -1)


def coverage(places: Tensor, boxes: Sequence[Box]) -> Tensor:
    """The share of each place that these boxes cover. The boxes must not overlap."""
    known = torch.tensor(boxes)[:, None]
    sides = (places[:, 2:].minimum(known[..., 2:]) - places[:, :2].maximum(known[..., :2])).clamp(min=0)
    return sides.prod(-1).sum(0) / (places[:, 2:] - places[:, :2]).prod(-1).clamp(min=1e-9)


def spread(values: Tensor, places: Tensor, rows: int, columns: int) -> Tensor:
    """Makes a [rows, columns] map of the photo, by sharing each token's value among the cells it covers."""

    def shares(low: Tensor, high: Tensor, count: int) -> Tensor:
        edges = torch.linspace(0, 1, count + 1)
        overlap = torch.minimum(high[:, None], edges[1:]) - torch.maximum(low[:, None], edges[:-1])
        return overlap.clamp(min=0) / (high - low).clamp(min=1e-9)[:, None]

    left, top, right, bottom = places.T
    return (shares(top, bottom, rows) * values[:, None]).T @ shares(left, right, columns)
