"""Rules for the source itself that no linter checks."""

import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "vlmcd"


def type_names(path):
    """The classes and type aliases at a module's top level."""
    for node in ast.parse(path.read_text("utf-8")).body:
        match node:
            case ast.ClassDef(name=name):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)]) if re.fullmatch(r"([A-Z]+[a-z]+)+", name):
                yield name


def test_no_type_name_is_defined_twice():
    places = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for name in type_names(path):
            places[name].append(path.relative_to(PACKAGE).as_posix())
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_the_contributors_table_names_every_package_and_only_real_ones():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/contributing.md").read_text("utf-8"), re.M)
    named = set(re.findall(r"`(.*?)`", " ".join(rows)))
    present = {path.name for path in PACKAGE.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))}
    assert named == present - {"__init__.py", "__main__.py"}
