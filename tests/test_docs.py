"""The manual's links lead somewhere, and its results are those of the reports that ship."""

import re
from pathlib import Path

import pytest

from vlmcd.evaluate.reports.files import markdown
from vlmcd.evaluate.reports.report import open_report, shipped_reports

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
CHANGE = re.compile(r"[+−]?\d+\.\d \[[+−]?\d+\.\d, [+−]?\d+\.\d\]")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_quoted_changes_are_in_a_shipped_report(page):
    shipped = "".join(markdown(open_report(path)) for path in shipped_reports().values())
    quoted = set(CHANGE.findall(" ".join(prose(ROOT / page).split())))
    assert quoted and not quoted - set(CHANGE.findall(shipped))
