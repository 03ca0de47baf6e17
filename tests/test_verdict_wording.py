"""Each method words its own verdict, and cases of earlier formats get the same words."""

import pytest

from vlmcd.cases.migration import migrated
from vlmcd.methods.table import METHODS
from vlmcd.render import verdict
from vlmcd.settings import VIEWS, Settings

RELEASED = ["vscode", "vscode-e", "coreset", "random", "vcd", "icd", "crg", "m3id", "zoom", "focus", *VIEWS]


@pytest.mark.parametrize("name", RELEASED)
def test_a_case_of_format_2_gets_its_methods_words(name):
    about = METHODS[name].describe(Settings())
    stored = {
        "kind": "ask",
        "method": name,
        "contrasts": [],
        "settings": {},
        "plain": {"steps": []},
        "contrasted": {"steps": []},
        "about": about.model_dump(exclude={"cause", "action"}),
    }
    stored["model"] = {"arithmetic": "float32", "precision": "auto"}
    words = migrated(stored, 2)["about"]
    assert (words["cause"], words["action"]) == (about.cause, about.action)


def test_focus_is_said_to_be_added_unless_another_rule_subtracts_it(tiny, photo):
    added, subtracted = (
        verdict.sentence(tiny.ask(photo, "What is this?", "focus", rule=rule, max_new_tokens=1))
        for rule in (None, "logit")
    )
    assert added.startswith("The model also saw an enlarged part of the picture; adding its evidence ")
    assert "; subtracting it " in subtracted
