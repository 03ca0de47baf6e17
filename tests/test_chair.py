import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.metrics.chair import ChairCounts, chair, chair_counts
from vlmcd.text.vocabulary import Mention, Vocabulary


def named(text, vocabulary=None):
    return [mention.object for mention in (vocabulary or Vocabulary.default()).mentions(text)]


def test_each_of_the_eighty_classes_names_itself():
    classes = Vocabulary.default().classes
    assert len(classes) == 80
    assert [named(f"the {name}.") for name in classes] == [[name] for name in classes]


@pytest.mark.parametrize(
    ("text", "objects"),
    [
        ("Two women, three children and some people", ["person"] * 3),
        ("knives, buses, puppies, benches, wine glasses", ["knife", "bus", "dog", "bench", "wine glass"]),
        ("a hot dog, a hot-dog and a teddy bear", ["hot dog", "hot dog", "teddy bear"]),
        ("It is hot. Dogs pant.", ["dog"]),
        ("a baby elephant and a baby", ["elephant", "person"]),
        ("baby animals", []),
        ("a passenger train on train tracks", ["train"]),
        ("a toilet with its seat up", ["toilet"]),
        ("an empty seat", ["chair"]),
        ("the man's cat-shaped carpet under blue skies", ["person"]),
        ("an orange cat, an orange and white bus; its door is orange.", ["cat", "bus"]),
        ("an orange on a plate of oranges", ["orange", "orange"]),
    ],
)
def test_mentions(text, objects):
    assert named(text) == objects


def test_spans_point_into_the_original_text():
    assert Vocabulary.default().mentions("İ 🙂 Teddy  Bears!") == [Mention(4, 16, "teddy bear")]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["hot", "dog", "Dogs", " ", "\n", "-", ".", "baby", "é", "bear"])).map("".join)
)
def test_spans_are_ordered_and_name_their_object(text):
    mentions = Vocabulary.default().mentions(text)
    edges = [edge for mention in mentions for edge in mention[:2]]
    assert edges == sorted(edges)
    assert [Vocabulary.default().class_of(text[start:end]) for start, end, _ in mentions] == named(text)


def test_scores_worked_by_hand():
    rows = [
        ("A dog chases a dog and a cat.", ["dog", "frisbee"]),  # 3 mentions, 1 false, 1 of 2 found
        ("A man on a sofa.", ["person", "couch", "tv"]),  # 2 mentions, 2 of 3 found
        ("A nice day.", ["kite"]),
        ("Cars, and more cars.", ["bus", "person"]),  # 2 mentions, both false
    ]
    assert chair_counts(*rows[0]) == ChairCounts(1, 1, 3, 1, 2, 1)
    assert chair(rows) == pytest.approx({"chair_s": 50, "chair_i": 100 * 3 / 7, "recall": 100 * 3 / 8})


def test_nothing_named_and_nothing_there():
    assert chair([("", [])]) == {"chair_s": 0, "chair_i": 0, "recall": 0}


def test_true_objects_may_be_spelled_as_in_other_label_sets():
    assert chair([("a couch and a table", ["Sofa", "dining_table"])])["recall"] == 100


@pytest.mark.parametrize(("rows", "message"), [([], "no captions"), ([("a", ["dragon"])], "'dragon' is not")])
def test_refusals(rows, message):
    with pytest.raises(VlmcdError, match=message):
        chair(rows)


def test_synonyms_file(tmp_path):
    (tmp_path / "synonyms.txt").write_text("dog,  hound \n\norange\nperson, baby\n")
    vocabulary = Vocabulary.from_file(tmp_path / "synonyms.txt")
    assert vocabulary.classes == ("dog", "orange", "person")
    assert named("Orange hounds, a baby dog and a cat", vocabulary) == ["orange", "dog", "dog"]
    with pytest.raises(VlmcdError, match="cannot be read"):
        Vocabulary.from_file(tmp_path / "missing.txt")
