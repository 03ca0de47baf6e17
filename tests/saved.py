"""Cases for tests. The files in cases/ are of format 1: every later version must open them as they are."""

import io
import json
import zipfile
from pathlib import Path

import vlmcd

ASK_FILE, CAPTION_FILE = (Path(__file__).with_name("cases") / f"{kind}-1.zip" for kind in ("ask", "caption"))
MARKUP = '<img src=x onerror="alert(1)"></script><b>$\\frac{1$ $x^2$ ${1+1} {{7*7}}'


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def edited(path, change):
    """The file's contents, after `change` has had its JSON."""
    files = members(path)
    document = json.loads(files["case.json"])
    change(document)
    return zipped(files | {"case.json": json.dumps(document)})


def saying(text, path=ASK_FILE):
    """A case with this text wherever a user or a model can put some."""
    case = vlmcd.open_case(path)

    def written(old):
        steps = [
            step.model_copy(
                update={
                    "text": text,
                    "candidates": tuple(c.model_copy(update={"text": text}) for c in step.candidates),
                }
            )
            for step in old.steps[:1]
        ]
        return old.model_copy(update={"steps": tuple(steps)})

    fields = {"title": text, "notes": text, "tags": (text[:50],), "prompt": text}
    fields["model"] = case.model.model_copy(update={"id": text})
    if case.kind == "caption":
        fields["captions"] = {name: written(caption) for name, caption in case.captions.items()}
    else:
        fields |= {"question": text, "truth": text}
        fields |= {"plain": written(case.plain), "contrasted": written(case.contrasted)}
        fields["first_tokens"] = tuple(t.model_copy(update={"text": text}) for t in case.first_tokens)
    return case.model_copy(update=fields)


def assert_within(old, new):
    if isinstance(old, dict):
        for name, value in old.items():
            assert_within(value, new[name])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_within(*pair)
    else:
        assert old == new
