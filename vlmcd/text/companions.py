"""Things that often go with each other in photos. A model is tempted to see the one beside the other.

The companions are all outside COCO's 80 classes, because a hunt for mistakes asks about those anyway.
"""

from collections.abc import Iterable

# What is in the picture: what often goes with it.
_TABLE = """
person: hat, wristwatch, necklace, scarf, belt, glove
bicycle, motorcycle: helmet, basket, mirror
car, truck, bus, traffic light, stop sign, parking meter, fire hydrant, street, road: tree, lamp post, crosswalk, fence
airplane: cloud, runway, tower
train: platform, bridge, tunnel
boat, surfboard, kite, beach, lake, river, sea: rock, cloud, flag, dock, towel
bench, park, garden, field: trash can, flower, fountain, fence
bird: nest, branch, cage
cat, dog: collar, leash, toy, blanket
horse, sheep, cow: fence, barn, saddle, tractor
elephant, bear, zebra, giraffe: tree, rock, fence, pond
suitcase, backpack, handbag: name tag, jacket
skis, snowboard, snow, mountain: ski lift, helmet, flag, tree
sports ball, frisbee, tennis racket: net, fence, cap
baseball bat, baseball glove: helmet, cap, fence
skateboard: helmet, ramp, staircase
bottle, wine glass, cup, fork, knife, spoon, bowl, dining table, table: plate, napkin, straw, candle, tablecloth
banana, apple, orange: basket, grape, lemon
sandwich, hot dog, pizza, broccoli, carrot, plate: tomato, onion, napkin, egg
donut, cake: candle, strawberry, plate, napkin
chair, couch, tv, remote, room: lamp, rug, pillow, curtain, fireplace
bed, teddy bear: pillow, lamp, curtain, mirror
toilet, toothbrush, hair drier, bathroom: towel, mirror, bathtub, trash can
laptop, mouse, keyboard, cell phone, book, desk: pen, lamp, printer, speaker
microwave, oven, toaster, sink, refrigerator, kitchen: kettle, pan, towel, window, dishwasher
clock, building, tower: flag, statue, bell
vase, potted plant: flower, window, candle
"""  # noqa: E501

COMPANIONS = {
    present: companions.split(", ")
    for presents, companions in (line.split(": ") for line in _TABLE.strip().splitlines())
    for present in presents.split(", ")
}


def companions_of(things: Iterable[str]) -> list[str]:
    """The companions of these things, without repeats, in the order of the things."""
    return list(dict.fromkeys(companion for thing in things for companion in COMPANIONS.get(thing, ())))
