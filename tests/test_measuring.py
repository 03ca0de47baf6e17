"""Further measures on a run of the tiny model, from Python and from the command."""

import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import transformers
from typer.testing import CliRunner

from tests import measuring
from tests.conftest import random_picture
from tests.hub import COMMIT
from tests.measuring import PlainEnglish, judge_server, said
from vlmcd import VlmcdError
from vlmcd.cli import app
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.metrics import english
from vlmcd.evaluate.model_metrics import models, table
from vlmcd.evaluate.reports.report import open_report
from vlmcd.evaluate.reports.sentences import notes
from vlmcd.evaluate.runs.finished import FinishedRun
from vlmcd.evaluate.runs.folder import RunFolder
from vlmcd.models.loading import build, download

PICTURES = 4
OPTIONS = {
    "methods": ["base", "blocked"],
    "max_new_tokens": 8,
    "sample": True,
    "seeds": [0, 1],
    "cost": False,
}


@pytest.fixture(scope="module")
def helpers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("helpers")
    return {
        name: str(getattr(measuring, f"tiny_{name}")(folder / name))
        for name in ("retriever", "embedder", "parser")
    }


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captions")
    rows = [
        {"image": f"{n}.png", "captions": ["A dog.", "A sofa."], "objects": ["cat"]} for n in range(PICTURES)
    ]
    for n in range(PICTURES):
        random_picture(n).save(folder / f"{n}.png")
    (folder / "truth.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


@pytest.fixture(scope="module")
def finished(tiny, data, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "captions"
    tiny.evaluate("captions", data, out, **OPTIONS)
    return out


@pytest.fixture
def run(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "load_backend", lambda *_: pytest.fail("The captioning model was loaded."))
    return shutil.copytree(finished, tmp_path / "run")


def measure(run, *arguments):
    result = CliRunner().invoke(app, ["measure", str(run), *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return open_report(run), result.stdout


def captions(run):
    folder = RunFolder(run)
    return FinishedRun.read(folder, *folder.read_dataset()).rows


def test_retrieval_is_added_to_a_finished_run_and_equals_plain_transformers(run, data, helpers):
    before = open_report(run)
    report, printed = measure(run, "retrieval", "--retriever", helpers["retriever"])
    model = transformers.AutoModel.from_pretrained(helpers["retriever"])
    processor = transformers.AutoProcessor.from_pretrained(helpers["retriever"])
    pictures, cut = [random_picture(n) for n in range(PICTURES)], 0
    for result, old, rows in zip(report.results, before.results, captions(run).values(), strict=True):
        hits = []
        for seed in (0, 1):
            texts = [row.text.strip() for row in rows if row.seed == seed]
            cut += sum(len(processor.tokenizer(text).input_ids) > measuring.MOST_TOKENS for text in texts)
            inputs = processor(pictures, texts, padding="max_length", truncation=True, return_tensors="pt")
            hits += (model(**inputs).logits_per_text.argmax(dim=1).numpy() == np.arange(PICTURES)).tolist()
        assert result.total["text_to_image"] == pytest.approx(100 * np.mean(hits))
        assert old.total.items() <= result.total.items()
    assert f"first {measuring.MOST_TOKENS} tokens of a caption, and {cut} of" in " ".join(printed.split())
    assert helpers["retriever"] not in (run / "report.json").read_text()
    frame = report.to_pandas().query(
        "metric == 'image_to_text' and category == 'total' and baseline == 'base'"
    )
    assert len(frame) == len(report.results) - 1 and frame["difference"].notna().all()


def test_a_picture_that_has_changed_is_not_measured(run, data):
    original = (data / "0.png").read_bytes()
    try:
        random_picture(99).save(data / "0.png")
        with pytest.raises(VlmcdError, match="another picture"):
            measure(run, "retrieval")
    finally:
        (data / "0.png").write_bytes(original)


def test_new_captions_take_a_measure_out_until_it_is_repeated(tiny, run, data, helpers):
    measure(run, "retrieval", "--retriever", helpers["retriever"])
    assert "text_to_image" in tiny.evaluate("captions", data, run, **OPTIONS).results[0].total
    more = OPTIONS | {"methods": "base-vcd"}
    report = tiny.evaluate("captions", data, run, **more)
    assert not any("text_to_image" in result.total for result in report.results)
    assert "vlmcd measure RUN retrieval" in notes(report)[-1]
    report = tiny.evaluate(
        "captions", data, run, measures="retrieval", retriever=helpers["retriever"], **more
    )
    assert all("text_to_image" in result.total for result in report.results)


def test_a_refused_caption_takes_its_picture_from_every_method_and_no_secret_is_stored(run, monkeypatch):
    monkeypatch.setenv("VLMCD_JUDGE_KEY", "secret")
    rows = captions(run)
    refused = list(rows.values())[-1][0]

    def grade(text):
        return 1 + len(text) % 5 if text.strip() else 1

    with judge_server(
        lambda t: said("No." if t == refused.text else json.dumps({"grade": grade(t)}))
    ) as server:
        report, printed = measure(run, "coherence", "--endpoint", f"{server.url}?secret", "--judge", "j")
    lost = {row.item for own in rows.values() for row in own if row.text == refused.text}
    for result, own in zip(report.results, rows.values(), strict=True):
        expected = np.mean([grade(row.text) for row in own if row.item not in lost])
        assert result.total["coherence"] == pytest.approx(expected, abs=1e-3)
        assert f"{expected:.2f}" in printed
    assert f"the {len(lost)} of {PICTURES} pictures" in notes(report)[-1]
    assert not any(b"secret" in file.read_bytes() for file in run.rglob("*.[jc]s*"))


def test_aloha_matches_with_the_references_and_the_labels_and_passes_over_guesses(run, helpers):
    def things(texts):
        if texts == ["A dog.", "A sofa."]:
            return [{"name": "Red sofa", "noun": "sofa"}]
        return [{"name": "sofa"}, {"name": "lamp", "or": ["cat"]}, {"name": "car", "unsure": True}]

    with judge_server(lambda texts: said(json.dumps({"objects": things(texts)}))) as server:
        options = ["--endpoint", server.url, "--judge", "j", "--embedder", helpers["embedder"]]
        report, _ = measure(run, "aloha", *options)
    assert [result.total["aloha"] for result in report.results] == pytest.approx([100] * len(report.results))


def test_capture_averages_over_the_references(data, helpers, tmp_path, monkeypatch):
    monkeypatch.setattr(english, "english", PlainEnglish)
    items = BENCHMARKS["captions"].read(data, None)[:1]
    capture = table.Capture(table.MeasureInputs(table.MeasureSettings(**helpers), items))
    memo = tmp_path / "memo"
    with pytest.raises(VlmcdError, match="parser found no object"):  # its weights are random
        capture.score(items, [["A dog."]], memo)
    assert len(memo.read_text().strip().splitlines()) == 2
    monkeypatch.setattr(models.Parser, "parse", lambda _, texts, __: {t: f"( {t[2:-1]} )" for t in texts})
    scores = capture.score(items, [["A dog. A couch."], [""]], memo).values["capture"]
    assert scores == [[pytest.approx(100 * 5 / 12 * 2 / 3)], [0]]


@pytest.mark.parametrize("other", ["retriever", "parser"])
def test_another_kind_of_model_is_refused_as_an_embedder(helpers, other):
    with pytest.raises(VlmcdError, match="not a text encoder"):
        models.Embedder(helpers[other])


def test_a_text_model_in_the_cache_needs_no_request(helpers, tmp_path, monkeypatch):
    cached = tmp_path / "models--owner--embedder"
    shutil.copytree(helpers["embedder"], cached / "snapshots" / COMMIT)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(COMMIT)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert download.at_hand("owner/embedder").revision == COMMIT


def test_an_embedding_does_not_depend_on_its_batch(helpers):
    alone, together = (models.Embedder(helpers["embedder"])(p) for p in (["dog"], ["dog", "a big red table"]))
    assert together[0] == pytest.approx(alone[0], abs=1e-6) and together[0] @ together[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"measures": "coherence"}, "--endpoint URL"),
        ({"measures": "spice"}, "no measure called 'spice'"),
        ({"measures": "retrieval", "retriever": "embedder"}, "CLIP-like"),
        ({"limit": 0}, "above 0"),
        ({"alhpa": 1}, "no setting called alhpa"),
    ],
)
def test_a_fault_shows_before_any_caption_is_written(tiny, data, helpers, tmp_path, options, fault):
    with pytest.raises(VlmcdError, match=fault):
        tiny.evaluate("captions", data, tmp_path, **{k: helpers.get(v, v) for k, v in options.items()})
    assert not list(tmp_path.glob("[!.]*"))


def test_python_and_the_command_share_a_run(tiny, tiny_folder, data, tmp_path, monkeypatch):
    rows = [{"image": f"{n}.png", "text": "Is there a dog?", "label": "yes"} for n in range(2)]
    (file := tmp_path / "pope.json").write_text(json.dumps(rows))
    monkeypatch.setattr(build, "load_backend", lambda *_: tiny.backend)
    options = {"methods": "vcd", "images": data, "vary": {"alpha": 2}, "max_new_tokens": 1, "cost": False}
    report = tiny.evaluate("pope", file, out=tmp_path / "run", **options)
    assert [result.arm.name for result in report.results] == ["plain", "cutoff", "vcd", "vcd (alpha=2.0)"]
    assert RunFolder(tmp_path / "run").sources().model == str(tiny_folder)
    flags = f"--methods vcd --images {data} --vary alpha=2 --set max_new_tokens=1 --no-cost --json"
    result = CliRunner().invoke(
        app, f"eval pope {file} --out {tmp_path / 'run'} {flags}", catch_exceptions=False
    )
    assert json.loads(result.stdout) == json.loads(report.model_dump_json())
    with pytest.raises(VlmcdError, match="is for captions"):
        measure(tmp_path / "run", "retrieval")
