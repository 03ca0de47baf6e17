import re

import pytest

from vlmcd.text.stance import is_asserted

# [denied] and {claimed}
SENTENCES = [
    "There are no [people] on the {beach}.",
    "A {man} without a [hat] rides a {horse}.",
    "A {man} without a [hat] riding {horses}.",
    "Neither a [cat] nor a [dog] is on the {bed}.",
    "There are no [cars], [buses], or other large [trucks], only a {bicycle}.",
    "No [cars] and no [people], but {birds}.",
    "There are no [cars] and a {dog} is asleep.",
    "No [dog], and two {owls}.",
    "With no [people], {cars} fill the {street}.",
    "The {man} is not wearing a [helmet] or a [tie].",
    "The image doesn’t show any [dogs]. {Cats} are there.",
    "It does not appear to have a [handle].",
    "I cannot see a [dog].",
    "There is no sign of a [dog].",
    "The {dog} is not on the {couch}.",
    "The {cat} is not chasing the {dog}.",
    "Not only a {dog} but a {cat}.",
    "No, there is a {dog}.",
    "No. {Dogs} are playing.",
    "A no parking {sign} beside a {piano}.",
    "The [driver] is not visible, and the {bus} is missing a wheel.",
    "A {fork} instead of a [spoon].",
    "No animals other than {sheep}.",
]


@pytest.mark.parametrize("marked", SENTENCES)
def test_a_denial_covers_what_it_denies_and_no_more(marked):
    text = re.sub(r"[][{}]", "", marked)
    for count, word in enumerate(re.finditer(r"[\[{](\w+)[\]}]", marked)):
        start = word.start() - 2 * count
        assert is_asserted(text, start, start + len(word[1])) == word[0].startswith("{"), word[1]
