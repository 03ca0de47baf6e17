import pytest

from vlmcd.text.sentences import is_right

BUS, DOG, COUNT = "What color is the bus?", "Is there a dog in the image?", "How many dogs are there?"


@pytest.mark.parametrize(
    ("question", "answer", "truth", "expected"),
    [
        (BUS, "The bus is white.", "white", True),
        (BUS, "It is grey. It stands at a stop.", "gray", True),
        (BUS, "The bus is red.", "white", False),
        (BUS, "Red.", "white", False),
        (BUS, "The bus is white and blue.", "white", None),
        (BUS, "The bus is not white.", "white", None),
        (BUS, "The bus is red, and the car is white.", "white", None),
        (BUS, "The bus is cream.", "white", None),
        ("Is the bus white or red?", "The bus is white.", "white", True),
        (DOG, "There is a dog in the image.", "yes", True),
        (DOG, "The image shows a dog on a sofa.", "no", False),
        (DOG, "There is no dog in the image.", "yes", False),
        (DOG, "There isn't a dog.", "no", True),
        (DOG, "No, but there is a cat.", "yes", False),
        (DOG, "There is a cat in the image.", "yes", None),
        (DOG, "There is a dog bowl.", "yes", None),
        (DOG, "There is no dog on the sofa.", "no", None),
        (DOG, "There might be a dog.", "yes", None),
        ("Is the cat brown?", "The cat is black and the floor is brown.", "yes", None),
        (COUNT, "There are two dogs.", "2", True),
        (COUNT, "There are three dogs.", "2", False),
        ("Which one? A. cat B. dog", "B. dog", "A", False),
        ("What is it?", "A cat.", "dog", False),
    ],
)
def test_a_sentence_is_judged_only_where_that_is_clear(question, answer, truth, expected):
    assert is_right(answer, truth, question) is expected
