"""The examples that the page offers and the runs that ship, picked from what `remake --search` lists.

On most questions contrast changes nothing, so these examples do not show how often it helps.
"""

from dataclasses import dataclass, field
from typing import Any

from vlmcd.examples.gallery import Example, example

PICKED = "This example was picked by search, so it does not show how often a method helps."

ASK_EXAMPLES = (
    example("astronaut.jpg", "Are her eyes open?"),
    example("photographer.jpg", "Is the person to the left of the tripod?"),
    example("cat.jpg", "Is the cat brown?"),
    example("coins.jpg", "Are the coins stacked on each other?"),
    example("flower.jpg", "Is the large flower near the middle of the image?"),
    example("street.png", "What color is the car?"),
    example("balloons.png", "What color is the highest balloon?"),
    example("rocket.jpg", "Are there two rockets in the image?"),
)
CAPTION_EXAMPLES = tuple(
    map(example, ["street.png", "photographer.jpg", "astronaut.jpg", "pagoda.jpg", "cat.jpg", "coffee.jpg"])
)


@dataclass(frozen=True)
class ExampleRun:
    """How to make one stored run. The model answers the example's question, or captions it if it has none."""

    example: Example
    options: dict[str, Any] = field(default_factory=dict)  # for `Model.ask` or `Model.caption`
    blank: bool = False  # a grey picture stands in for the example's
    explained: bool = False  # an answer gets its map, and captions get their claims checked


PRIOR_EXAMPLES = (
    example("astronaut.jpg", "What is the astronaut wearing on her head?"),
    example("coffee.jpg", "What is in the cup?"),
    example("astronaut.jpg", "What color is the astronaut's suit?"),
)
VIEW_EXAMPLES = (
    example("astronaut.jpg", "Is the suit blue?"),
    example("astronaut.jpg", "Is the flag on the right side of the image?"),
    example("astronaut.jpg", "Is the person smiling?"),
    example("astronaut.jpg", "Is there a patch on the suit?"),
)
DETAIL_EXAMPLES = tuple(map(example, ["street.png", "apples.png"]))
WHY_EXAMPLES = (
    example("apples.png", "Is there a clock in the image?"),
    example("coffee.jpg", "Is there a spoon in the image?"),
    example("photographer.jpg", "Is there a dog in the image?"),
)

RUNS: dict[str, ExampleRun] = {
    "ask": ExampleRun(ASK_EXAMPLES[0]),
    "caption": ExampleRun(CAPTION_EXAMPLES[0]),
    **{f"prior-{n}": ExampleRun(each, {"method": "plain"}) for n, each in enumerate(PRIOR_EXAMPLES)},
    **{
        f"prior-{n}-blank": ExampleRun(each, {"method": "plain"}, True)
        for n, each in enumerate(PRIOR_EXAMPLES)
    },
    **{f"views-{n}": ExampleRun(each) for n, each in enumerate(VIEW_EXAMPLES)},
    "subtraction": ExampleRun(ASK_EXAMPLES[1]),
    "cutoff": ExampleRun(example("coins.jpg", "Is there a key in the image?"), {"method": "vcd"}),
    "worse": ExampleRun(ASK_EXAMPLES[3]),
    **{f"detail-{n}": ExampleRun(each) for n, each in enumerate(DETAIL_EXAMPLES)},
    **{
        f"why-{n}": ExampleRun(each, {"method": "plain"}, explained=True)
        for n, each in enumerate(WHY_EXAMPLES)
    },
    "why-caption": ExampleRun(
        DETAIL_EXAMPLES[0],
        {"variants": ["debiased", "checked"], "prompt": "Describe this image briefly.", "max_new_tokens": 64},
        explained=True,
    ),
    "nudged": ExampleRun(ASK_EXAMPLES[2], {"method": "vcd"}),
    "zoom": ExampleRun(example("balloons.png", "Is there a blue balloon in the image?"), {"method": "zoom"}),
}
