"""The examples that the page offers."""

from vlmcd.examples.gallery import example

ASK_EXAMPLES = (
    example("balloons.png", "How many balloons are in the image?"),
    example("pagoda.jpg", "Is there a bird in the image?"),
    example("flower.jpg", "What color is the large flower?"),
    example("boats.png", "Are there three boats in the image?"),
    example("street.png", "Is the car blue?"),
    example("apples.png", "What color is the cup?"),
)
CAPTION_EXAMPLES = tuple(
    map(example, ["coffee.jpg", "astronaut.jpg", "pagoda.jpg", "photographer.jpg", "cat.jpg", "street.png"])
)
