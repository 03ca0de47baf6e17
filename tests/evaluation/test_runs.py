"""The runner and mining, on the tiny model."""

import csv
import errno
import io
import itertools
import json
import math
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import vlmcd
from tests.conftest import CPU_PROCESSES, random_picture
from tests.evaluation.conftest import HOSTILE, command
from tests.serving import free_port
from vlmcd import Settings, VlmcdError
from vlmcd.adapters.format import Adapter
from vlmcd.cases import replay
from vlmcd.cli.eval import parse_variations
from vlmcd.evaluate.datasets.dataset import limited
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.reports.analysis import build_report
from vlmcd.evaluate.reports.page import report_html
from vlmcd.evaluate.reports.report import open_report
from vlmcd.evaluate.runner import evaluate
from vlmcd.evaluate.runs import answerer
from vlmcd.evaluate.runs.arms import caption_arms, question_arms
from vlmcd.evaluate.runs.finished import FinishedRun
from vlmcd.evaluate.runs.folder import RunFolder
from vlmcd.evaluate.runs.journal import Completion, JournalLine, append, read_journal
from vlmcd.evaluate.runs.mining import RunMiner
from vlmcd.models.loading.build import load_backend
from vlmcd.models.running.backend import Backend
from vlmcd.models.running.policy import Policy, fast_policy
from vlmcd.settings import COMMON_SETTINGS


def table(folder):
    return list(csv.DictReader(io.StringIO((folder / "rows.csv").read_text("utf-8-sig"))))


def journal(folder):
    return sorted((row.item, row.arm, row.seed, row.text) for e in read_journal(folder) for row in e.rows)


def test_a_row_is_what_ask_gives(run, tiny, data):
    rows = [row for entry in read_journal(run) for row in entry.rows if row.item == "popular/4"]
    assert len(rows) == 5 * 2 * 2
    for row in rows:
        settings = {"sample": "sampled" in row.arm, "seed": row.seed, "views": ["color", "flip"]}
        method = row.arm.split()[0]
        case = tiny.ask(
            data / "1.png", "Is there a car?", method, style="yes-no", max_new_tokens=2, **settings
        )
        assert (row.text, row.selected) == (case.answer, case.selected)


def test_the_report_has_the_controls_and_lists_what_went_wrong(run, data):
    report = open_report(run)
    assert [result.arm.name for result in report.results[:3]] == ["plain", "cutoff", "vscode"]
    assert list(report.results[-1].against) == ["plain", "plain (sampled)"]
    assert (report.questions, report.pictures, len(report.skipped)) == (12, 3, 4)
    assert all("3.png" in why for why in report.skipped.values())
    assert sum(r.total["unparsable"] for r in report.results) == sum(not row["parsed"] for row in table(run))
    assert report.unparsable
    for name in ("report.json", "report.csv", "run.json", "rows.csv"):
        assert str(data.parent) not in (run / name).read_text("utf-8")
    assert "Is there" not in (run / "report.json").read_text("utf-8")
    assert f"'=1+1 {HOSTILE}?" in {row["question"] for row in table(run)}


def test_each_view_is_encoded_once_and_a_repeated_question_asked_once(asked, tiny, tmp_path, monkeypatch):
    calls, family = [], tiny.backend.family
    monkeypatch.setattr(tiny.backend, "policy", Policy())  # a GPU would batch
    monkeypatch.setitem(vars(tiny.backend), "pictures_per_batch", 1)
    encode, answer = family.encode, answerer.answer
    monkeypatch.setattr(family, "encode", lambda pixels: calls.append("view") or encode(pixels))
    monkeypatch.setattr(answerer, "answer", lambda *a, **k: calls.append("question") or answer(*a, **k))
    tiny.backend.clear_caches()
    evaluate(replace(asked, variations=()), tmp_path)
    assert (calls.count("view"), calls.count("question")) == (3 * 3, 3 * 3)


def test_several_pictures_at_once_give_the_rows_of_one_by_one(asked, run, tiny, tmp_path, monkeypatch):
    backend, pictures, answer = (
        Backend(tiny.backend.family, tiny.info, digest=tiny.backend.digest),
        [],
        answerer.answer,
    )
    backend.policy = replace(fast_policy(backend.family), pictures=3)

    def counted(backend, questions, **options):
        pictures.append(len({id(question.picture) for question in questions}))
        return answer(backend, questions, **options)

    monkeypatch.setattr(answerer, "answer", counted)
    monkeypatch.setattr(tiny, "backend", backend)
    evaluate(asked, tmp_path)
    assert pictures == [3, 3, 3] and journal(tmp_path) == journal(run)


def test_ctrl_c_a_kill_and_a_full_disk_lose_and_double_nothing(asked, run, tmp_path, monkeypatch):
    def two_then_interrupt(steps, title):
        yield from steps[:2]
        raise KeyboardInterrupt

    def full(descriptor):
        if os.fstat(descriptor).st_ino == lines.stat().st_ino:
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(KeyboardInterrupt):
        evaluate(asked, tmp_path, two_then_interrupt)
    lines = tmp_path / "journal" / "0.jsonl"
    lines.write_bytes(lines.read_bytes()[:-50])  # as a kill in the middle of a write leaves it
    with monkeypatch.context() as patch, pytest.raises(VlmcdError, match=r"no space left.*resumes"):
        patch.setattr(os, "fsync", full)
        evaluate(asked, tmp_path)
    evaluate(asked, tmp_path)
    assert journal(tmp_path) == journal(run)


def test_other_settings_are_refused_and_more_methods_and_costs_are_added(asked, tmp_path):
    small = replace(
        asked, dataset=asked.dataset.model_copy(update={"limit": 4}), methods=["flip"], variations=()
    )
    assert not evaluate(small, tmp_path).costs
    before = journal(tmp_path)
    for change, message in [
        ({"changes": small.changes | {"alpha": 2}}, "alpha 1.0, not 2.0"),
        ({"seeds": [0]}, "seeds"),
        ({"dataset": asked.dataset}, "limit"),
    ]:
        with pytest.raises(VlmcdError, match=message):
            evaluate(replace(small, **change), tmp_path)
    with RunFolder(tmp_path).locked(), pytest.raises(VlmcdError, match="already writing"):
        evaluate(small, tmp_path)
    with pytest.raises(VlmcdError, match="holds other files"):
        evaluate(small, asked.dataset.data)
    report = evaluate(replace(small, methods=["vcd"], cost=True), tmp_path)
    assert [result.arm.name for result in report.results] == ["plain", "cutoff", "flip", "vcd"]
    assert [row for row in journal(tmp_path) if row[1] != "vcd"] == before
    assert report.costs.keys() == {"plain", "cutoff", "vcd"}


def test_two_processes_give_the_rows_of_one(asked, data, tiny_folder, tmp_path):
    evaluate(asked, alone := tmp_path / "alone", backend=load_backend(str(tiny_folder), "full", "cpu"))
    launch = (
        "-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 "
        f"--main_process_port {free_port()} -m vlmcd eval pope --methods vscode,flip,icd --vary sample=true "
        "--seeds 0,1 --precision full --no-cost --set max_new_tokens=2 --set views=color,flip"
    )
    paths = data, "--model", tiny_folder, "--out", (out := tmp_path / "shared")
    subprocess.run([sys.executable, *launch.split(), *paths], env=os.environ | CPU_PROCESSES, check=True)
    assert len(list((out / "journal").iterdir())) == 2
    assert journal(out) == journal(alone)


def test_fixed_broken_gain_and_mining_on_rows_worked_out_by_hand(run, tmp_path):
    folder, source = RunFolder(tmp_path), RunFolder(run)
    benchmark, items = source.sources().dataset.read()
    folder.begin(source.run(), source.sources())
    fixes, breaks = {"random/1": 0.2, "popular/1": 0.2, "popular/3": 0.7}, {"popular/2": 0.9}
    for item, seed in itertools.product(items[:6] + items[8:14], (0, 1)):
        far = (fixes | breaks).get(item.id, 0.15)
        plain = Completion(item=item.id, arm="plain", seed=seed, text="No", ended=True)
        update = {
            "arm": "vscode",
            "text": "Yes" if far != 0.15 else "No",
            "selected": "flip",
            "distance": far,
        }
        views = {"color": (0.1, -0.02), "flip": (far, 0.06)}
        append(tmp_path, 0, JournalLine(rows=[plain, replace(plain, **update, views=views)]))
    report = build_report(FinishedRun.read(folder, benchmark, items))
    _, result = report.results
    change = result.against["plain"]
    assert (change.fixed, change.broken, change.net) == (6, 2, {"popular": 2, "random": 2})
    assert change.total["accuracy"][0] == pytest.approx(100 * 2 / 12, abs=0.001)
    assert result.selections["random"]["flip"] == 12
    assert [(part.gain, part.count) for part in report.gain_by_rank] == [(0.06, 24), (-0.02, 24)]
    mine = RunMiner(tmp_path)
    assert [pick.item.id for pick in mine.find("fixed")] == ["popular/3", "popular/1"]
    assert (
        [pick.item.id for pick in mine.find("broken")] == ["popular/2"] == [mine.find("distance")[0].item.id]
    )


def test_a_mined_row_becomes_the_same_case(run, tmp_path):
    options = "--kind", "distance", "--method", "vscode (sampled)", "--json"
    row = json.loads(command("mine", run, *options, "--save", tmp_path / "case.zip"))["rows"][0]
    case = vlmcd.open_case(tmp_path / "case.zip")
    assert (case.answer, case.plain_answer, case.truth) == (row["text"], row["before"], row["truth"])
    assert case.contrasted.steps[0].candidates and row["item"] in case.notes


def test_captions_with_an_adapters_stages(tiny, tiny_folder, data, tmp_path):
    rows = [{"image": f"{n}.png", "captions": ["a dog"], "objects": ["dog"]} for n in range(3)]
    (tmp_path / "truth.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (photos := tmp_path / "photos").mkdir()
    for name in ("0", "other"):
        random_picture(9).save(photos / f"{name}.png")
    recipe = {"batch_size": 2, "max_steps": 2, "save_every": 1, "max_new_tokens": 40, "target_tokens": 500}
    tiny.debias(photos, tmp_path / "adapter", learning_rate=0.01, **recipe)
    options = "--adapter", tmp_path / "adapter", "--stages", "--no-cost", "--set", "max_new_tokens=5"
    command(
        "eval", "captions", tmp_path / "truth.jsonl", "--images", data, *options, "--out", tmp_path / "run"
    )
    stage = Adapter.open(tmp_path / "adapter").stages()[0]
    report, arm = open_report(tmp_path / "run"), f"debiased (step {stage.info.step})"
    assert [result.arm.name for result in report.results] == ["base", "blocked", arm, "debiased"]
    assert {"chair_i", "recall", "ended"} <= report.results[-1].total.keys() and report.seen_in_training == 1
    case = tiny.caption(data / "1.png", ["debiased"], adapter=stage, max_new_tokens=5)
    assert ("1.png", arm, 0, case.captions["debiased"].text) in journal(tmp_path / "run")
    assert "More objects found" in report_html(report)
    command("mine", tmp_path / "run", "--item", "1.png", "--save", tmp_path / "case.zip")
    assert vlmcd.open_case(tmp_path / "case.zip").objects == ("dog",)


def test_the_margin_is_taken_before_the_cutoff(tiny, photo):
    def margin(method):
        case = tiny.ask(photo, "Dog?", method, max_new_tokens=1)
        tokens = [
            token.model_copy(update={"text": text})
            for token, text in zip(case.first_tokens, (" Yes", "no"), strict=False)
        ]
        views = [
            v.model_copy(update={"probabilities": p})
            for v, p in zip(case.views, [(0.95, 0.05), (0.6, 0.4)], strict=False)
        ]
        return replay.margin(case.model_copy(update={"first_tokens": tokens, "views": views}))

    assert margin("plain") == margin("cutoff") == pytest.approx(math.log(19), abs=1e-3)
    assert margin("vcd") == pytest.approx(2 * math.log(19) - math.log(1.5), abs=1e-3)
    assert margin("flip") == pytest.approx(2 * 0.9 - 0.2, abs=1e-5)


def test_a_limit_spreads_over_categories_and_splits_no_group():
    items = [Item(f"{c}{n}", "", "", "?", c, (), group=f"{c}{n // 2}") for c in "ab" for n in range(6)]
    assert [item.id for item in limited(items, 3)] == ["a0", "a1", "b0", "b1"]
    assert limited(items, 99) == items


def test_variations_only_add_arms_that_differ():
    variations = parse_variations(["distance=l2, kl", "sample=true top_p=0.5", "views=edge+flip"])
    sampled = [f"{method} (sampled, top_p=0.5)" for method in ("plain", "cutoff", "vscode", "vcd")]
    assert [arm.name for arm in question_arms(["vscode", "vcd"], Settings(), variations)] == [
        *("plain", "cutoff", "vscode", "vcd", "vscode (distance=kl)", *sampled, "vscode (views=flip+edge)")
    ]
    assert [arm.name for arm in question_arms([], Settings(sample=True))][:2] == ["plain", "cutoff"]
    for text in ("top_p=0.5", "seed=1,2", "alpha", "colour=1"):
        with pytest.raises(VlmcdError):
            question_arms(["vscode"], Settings(), parse_variations([text]))


def test_every_setting_that_all_methods_read_makes_an_arm():
    values = {"tiling": True, "opening": "Yes", "sample": True, "max_new_tokens": 3, "beams": 2, "top_p": 0.5}
    for name in set(COMMON_SETTINGS) - {"seed"}:
        variation = {"sample": name in ("temperature", "top_k", "top_p"), name: values.get(name, 2)}
        for make, method in [(question_arms, "vcd"), (caption_arms, "blocked")]:
            arm = make([method], Settings(), [variation])[-1]
            assert arm.method == method and name in arm.changes


def test_varied_openings_keep_their_words_and_get_their_own_controls(asked, tmp_path):
    variations = parse_variations(['opening=It is, it is,"A+B, x=1" max_new_tokens=9'])
    assert [variation["opening"] for variation in variations] == ["It is", "it is", "A+B, x=1"]
    small = replace(asked, dataset=asked.dataset.model_copy(update={"limit": 1}), methods=["flip"], seeds=[0])
    report = evaluate(replace(small, variations=variations[:2]), tmp_path)
    arm = "flip (opening=It is, max_new_tokens=9)"
    assert list(next(r for r in report.results if r.arm.name == arm).against)[1] == arm.replace(
        "flip", "plain"
    )
    assert {row["answer"][:5] for row in table(tmp_path) if "opening" in row["arm"]} == {"It is", "it is"}
    assert RunMiner(tmp_path).arm(arm).name == arm


@pytest.mark.parametrize("name", ["rows.csv", "report.csv", "report.html", "report.json"])
def test_an_edited_output_is_replaced_only_by_force(asked, run, tmp_path, name):
    out = shutil.copytree(run, tmp_path / "moved")
    (out / name).write_bytes(edited := (run / name).read_bytes() + b" my note")
    with pytest.raises(VlmcdError, match=f"{name} exists and may hold your own work"):
        evaluate(replace(asked, methods=["vcd"]), out)
    assert (out / name).read_bytes() == edited and journal(out) == journal(run)
    if name == "rows.csv":
        evaluate(replace(asked, force=True), out)
        assert (out / name).read_bytes() == (run / name).read_bytes()
