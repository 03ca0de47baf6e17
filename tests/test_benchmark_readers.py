import base64
import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.datasets.records import read_records
from vlmcd.evaluate.datasets.written import WrittenFile

quick = settings(
    max_examples=50,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def png(width=4):
    file = io.BytesIO()
    Image.new("RGB", (width, 3)).save(file, "PNG")
    return file.getvalue()


def put(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(png() if content is None else content.encode())
    return path


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def table(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def read(name, data, images=None):
    return BENCHMARKS[name].read(data, images)


POPE_ROWS = [
    {"question_id": 1, "image": "a.jpg", "text": "Is there a cat?", "label": "yes"},
    {"question_id": 2, "image": "gone.jpg", "text": "Is there a dog?", "label": "No"},
]


@pytest.mark.parametrize("pictures", ["images", "val2014", "."])
def test_pope_folder_of_splits(tmp_path, pictures):
    put(tmp_path / pictures / "a.jpg")
    put(tmp_path / "coco_pope_random.json", json_lines(POPE_ROWS))
    put(tmp_path / "coco_pope_popular.json", json.dumps(POPE_ROWS, indent=2))
    put(tmp_path / "settings.json", "{}")
    items = read("pope", tmp_path)
    assert [item.id for item in items] == ["popular/1", "popular/2", "random/1", "random/2"]
    assert (items[1].prompt, items[1].category, items[1].truth) == ("Is there a dog?", "popular", ("no",))
    assert items[0].open_picture().size == (4, 3)
    with pytest.raises(VlmcdError, match=r"gone\.jpg does not exist"):
        items[1].open_picture()


def test_pope_file_with_pictures_elsewhere(tmp_path):
    file = put(tmp_path / "pope" / "mine.json", json_lines(POPE_ROWS))
    picture = put(tmp_path / "elsewhere" / "a.jpg")
    assert read("pope", file, picture.parent)[0].source == picture
    with pytest.raises(VlmcdError, match="None of the pictures"):
        read("pope", file)


@pytest.mark.parametrize(
    ("change", "message"), [({"label": "maybe"}, "line 2: the label"), ({"question_id": 1}, "the id mine/1")]
)
def test_pope_refusals(tmp_path, change, message):
    put(tmp_path / "a.jpg")
    with pytest.raises(VlmcdError, match=message):
        read("pope", put(tmp_path / "mine.json", json_lines([POPE_ROWS[0], POPE_ROWS[1] | change])))


def test_mme_in_both_layouts(tmp_path):
    pair = "Is it one? Please answer yes or no.\tYes\r\nIs it two? Please answer yes or no.\tNo\r\n"
    put(tmp_path / "count" / "7.txt", pair)
    put(tmp_path / "count" / "7.jpg")
    put(tmp_path / "artwork" / "questions_answers_YN" / "7.txt", pair)
    picture = put(tmp_path / "artwork" / "images" / "7.PNG")
    put(tmp_path / "eval_tool" / "Your_Results" / "count.txt", "other text")
    put(tmp_path / "readme.txt", "other text")
    items = read("mme", tmp_path)
    assert [(item.id, item.prompt, item.truth) for item in items[2:]] == [
        ("count/7/1", "Is it one?", ("yes",)),
        ("count/7/2", "Is it two?", ("no",)),
    ]
    assert [item.group for item in items] == ["artwork/7"] * 2 + ["count/7"] * 2
    assert items[0].source == picture
    assert read("mme", tmp_path / "artwork") == items[:2]


@pytest.mark.parametrize(
    ("text", "message"), [("Is it? Yes\n", "line 1"), ("Is it?\tYes\n", "two questions")]
)
def test_mme_refusals(tmp_path, text, message):
    put(tmp_path / "count" / "7.txt", text)
    with pytest.raises(VlmcdError, match=message):
        read("mme", tmp_path)


def mmbench_file(folder, *rows):
    header = ["index", "question", "hint", "A", "B", "C", "D", "answer", "category", "image"]
    return put(folder / "MMBench_DEV_EN.tsv", table([header, *rows], "\t"))


def test_mmbench_with_rotations_and_shared_pictures(tmp_path):
    large = base64.b64encode(png(9) + bytes(200_000)).decode()
    mmbench_file(
        tmp_path,
        [1000005, "Which?", "", "None", "cat", "", "", "B", "animals", "5"],
        [5, "Which?", 'Look\n"closely".', "cat", "None", "", "", "A", "animals", large],
    )
    rotated, first = read("mmbench", tmp_path)
    assert first.prompt == 'Look\n"closely".\nWhich?\nA. cat\nB. None'
    assert (rotated.group, rotated.picture, rotated.truth) == ("5", first.picture, ("B",))
    assert rotated.open_picture().size == (9, 3)


def test_mmbench_without_rotations_gets_them(tmp_path):
    items = read("mmbench", mmbench_file(tmp_path, [5, "Which?", "", "x", "y", "z", "", "B", "", "abcde"]))
    assert [("".join(item.options), *item.truth) for item in items] == [
        ("xyz", "B"),
        ("yzx", "A"),
        ("zxy", "C"),
    ]
    with pytest.raises(VlmcdError, match="not valid base64"):
        items[0].open_picture()


@pytest.mark.parametrize(
    ("answer", "image", "message"),
    [("", "abcd", "dev split"), ("C", "abcd", "letter"), ("A", "9", "index 9")],
)
def test_mmbench_refusals(tmp_path, answer, image, message):
    with pytest.raises(VlmcdError, match=f"line 2: .*{message}"):
        read("mmbench", mmbench_file(tmp_path, [5, "Which?", "", "x", "y", "", "", answer, "", image]))


def test_vqav2(tmp_path):
    questions = {
        "data_subtype": "val2014",
        "questions": [{"image_id": 42, "question": "How many?", "question_id": 7}],
    }
    annotations = {
        "annotations": [{"question_id": 7, "answer_type": "number", "answers": [{"answer": "2"}] * 10}]
    }
    questions_file = put(tmp_path / "v2_OpenEnded_mscoco_val2014_questions.json", json.dumps(questions))
    put(tmp_path / "v2_OpenEnded_mscoco_train2014_questions.json", "{}")
    picture = put(tmp_path / "val2014" / "COCO_val2014_000000000042.jpg")
    with pytest.raises(VlmcdError, match="one annotations file"):
        read("vqav2", tmp_path)
    annotations_file = put(tmp_path / "v2_mscoco_val2014_annotations.json", json.dumps(annotations))
    for data in (tmp_path, questions_file, annotations_file):
        [item] = read("vqav2", data)
        assert (item.id, item.source, item.category, item.truth) == ("7", picture, "number", ("2",) * 10)
    put(annotations_file, "{}")
    with pytest.raises(VlmcdError, match="not a VQA annotations file"):
        read("vqav2", tmp_path)


def test_coco_objects_join_outlines_and_captions(tmp_path):
    pictures = [{"id": 1, "file_name": "a.jpg"}]
    captions = {"images": pictures, "annotations": [{"image_id": 1, "caption": "A man on a sofa. "}]}
    instances = {
        "images": pictures,
        "categories": [{"id": 18, "name": "dog"}],
        "annotations": [{"image_id": 1, "category_id": 18}],
    }
    picture = put(tmp_path / "val2017" / "a.jpg")
    put(tmp_path / "annotations" / "captions_val2017.json", json.dumps(captions))
    assert read("captions", tmp_path)[0].objects is None
    put(tmp_path / "annotations" / "instances_val2017.json", json.dumps(instances))
    [item] = read("captions", tmp_path)
    assert (item.source, item.truth) == (picture, ("A man on a sofa.",))
    assert item.objects == {"person", "couch", "dog"}


def test_folder_with_reference_captions(tmp_path):
    put(tmp_path / "images" / "a.jpg")
    rows = [
        {"image": "a.jpg", "captions": ["x", "y"], "objects": ["cat"]},
        {"image": "b.jpg", "captions": "z"},
    ]
    put(tmp_path / "truth.jsonl", json_lines(rows))
    items = read("captions", tmp_path)
    assert [(item.truth, item.objects) for item in items] == [(("x", "y"), {"cat"}), (("z",), None)]


def test_written_captions(tmp_path):
    rows = [
        {"image": 1, "caption": "A cat.", "objects": ["Sofa", "cat"]},
        {"image": 1, "caption": "", "objects": []},
    ]
    spreadsheet = "image,caption,objects\n1,A cat.,\"['couch', 'cat']\"\n1,,[]\n"
    for file in (put(tmp_path / "rows.jsonl", json_lines(rows)), put(tmp_path / "rows.csv", spreadsheet)):
        answers = WrittenFile(file).read_captions()
        assert [(each.text, each.item.objects) for each in answers] == [
            ("A cat.", {"couch", "cat"}),
            ("", set()),
        ]
    with pytest.raises(VlmcdError, match="line 1: 'dragon'"):
        WrittenFile(
            put(tmp_path / "rows.jsonl", json_lines([rows[0] | {"objects": ["dragon"]}]))
        ).read_captions()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.csv", '\ufeffimage,question,answer\r\npics/a.jpg,"Cats, dogs?",2\r\n'),
        ("q.csv", "My quiz\n\n Answer ;Image Path;QUESTION;;\n;;;;\n2;pics\\a.jpg;Cats, dogs?;;\n"),
        ("q.csv", 'image, question, answer\nimage, question, answer\npics/a.jpg, "Cats, dogs?", 2'),
        ("q.tsv", "\timage\tquestion\tanswer\n\tpics/a.jpg\tCats, dogs?\t2\n"),
        ("q.jsonl", '\n{"image": "pics/a.jpg", "question": "Cats, dogs?", "answer": 2.0}\n\n'),
        ("q.json", '[{"file": "pics/a.jpg", "prompt": "Cats, dogs?", "answers": [2]}]'),
    ],
)
def test_own_questions_as_people_save_them(tmp_path, name, text):
    picture = put(tmp_path / "pics" / "a.jpg")
    [item] = read("custom", put(tmp_path / name, text))
    assert (item.source, item.prompt, item.truth) == (picture, "Cats, dogs?", ("2",))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", "a.jpg,Why?,no\n", "no column `image` or `question` or `answer`"),
        ("q.csv", "image,question,answer\n", "no rows"),
        ("q.csv", "image,question,answer,answer\n", "`answer` is there twice"),
        ("q.csv", "image,question,answer\na.jpg,Cats, dogs?,2\n", "line 2: more cells"),
        ("q.csv", 'image,question,answer\na.jpg,"Why?,no\na.jpg,Why?,no\n', "line 2: a quotation mark"),
        ("q.csv", "image,question,answer\n\na.jpg,Why?\n", "line 3: `answer` is missing"),
        ("q.jsonl", '\n{"image": "a.jpg", "question": "Why?", "answer": NaN}', "line 2: `answer` is missing"),
        ("q.jsonl", '{"image": "a.jpg", "question": {}, "answer": 1}', "`question` must be text"),
        ("q.jsonl", '\n\n{"image": ', "line 3: this is not valid JSON"),
        ("q.jsonl", "3", "expected a JSON object"),
    ],
)
def test_own_questions_refusals(tmp_path, name, text, message):
    put(tmp_path / "a.jpg")
    with pytest.raises(VlmcdError, match=message):
        read("custom", put(tmp_path / name, text))


def test_pasted_text_and_retyped_categories(tmp_path):
    put(tmp_path / "a.jpg")
    text = "image,question,answer,category\na.jpg,How\xa0many?\0,2,Count.\na.jpg,How many?,2,count\n"
    items = read("custom", put(tmp_path / "q.csv", text))
    assert [(item.prompt, item.category) for item in items] == [("How many?", "count")] * 2


cells = (
    st.text(st.sampled_from("ab1 ,;|\t\n\"'#é猫🙂\u2028\\"), min_size=1, max_size=12)
    .map(str.strip)
    .filter(bool)
)


@quick
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=4), st.sampled_from([",", ";", "\t", "json"]))
def test_any_text_survives_any_format(tmp_path, pairs, form):
    put(tmp_path / "a.jpg")
    header, rows = ["image", "question", "answer"], [["a.jpg", *pair] for pair in pairs]
    if form == "json":
        file = put(tmp_path / "q.jsonl", json_lines(dict(zip(header, row, strict=True)) for row in rows))
    else:
        file = put(tmp_path / "q.csv", table([header, *rows], form))
    records = read_records(file, dict.fromkeys(header, ()))
    assert [(record.text("question"), record.text("answer")) for record in records] == pairs


SOUND_FILES = {
    "pope": ("pope.json", json_lines(POPE_ROWS)),
    "mmbench": ("dev.tsv", "index\tquestion\tA\tB\tanswer\timage\n1\tWhich?\tx\ty\tA\tabcd\n"),
    "captions": ("truth.jsonl", '{"image": "a.jpg", "captions": ["x"], "objects": ["cat"]}'),
    "custom": ("q.csv", "image,question,answer\na.jpg,Why?,no\n"),
}


@pytest.mark.parametrize("name", SOUND_FILES)
@quick
@given(st.integers(0, 90), st.integers(0, 6), st.text(st.sampled_from('\0\n\r\t,"[]{}:1x'), max_size=3))
def test_damage_gives_items_or_one_sentence(tmp_path, name, start, length, inserted):
    put(tmp_path / "a.jpg")
    file, text = SOUND_FILES[name]
    try:
        items = read(name, put(tmp_path / file, text[:start] + inserted + text[start + length :]))
    except VlmcdError as error:
        assert file in str(error)
    else:
        assert items and all(item.prompt and item.truth for item in items)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_missing_and_empty_data(tmp_path, name):
    for data in (tmp_path, tmp_path / "missing.json"):
        with pytest.raises(VlmcdError, match=tmp_path.name):
            read(name, data)
