"""`python -m vlmcd.examples.remake` runs the default model again for every stored example."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from PIL import Image

import vlmcd
from vlmcd.cases.document import AnyCase
from vlmcd.cases.replay import margin
from vlmcd.cases.types import AskCase
from vlmcd.examples import margins, stored
from vlmcd.examples.gallery import Example, labelled_questions
from vlmcd.examples.picks import PICKED, RUNS, ExampleRun
from vlmcd.methods.views import BLANK_GREY
from vlmcd.model import Model
from vlmcd.render.verdict import outcome, sentence
from vlmcd.settings import DEFAULT_MODEL, look_up

SEARCH_TOKENS = 4


def make(model: Model, run: ExampleRun) -> AnyCase:
    example = run.example
    picture = Image.new("RGB", (512, 512), BLANK_GREY) if run.blank else example.picture
    if not example.question:
        captioned = model.caption(picture, **run.options)
        captioned = model.with_claims(captioned) if run.explained else captioned
        return captioned.model_copy(update={"notes": PICKED, "objects": example.objects})
    asked = model.ask(picture, example.question, style=example.style, **run.options)
    asked = model.explain(asked, hide=True, attention=True) if run.explained else asked
    return asked.model_copy(update={"notes": PICKED, "truth": "" if run.blank else example.truth})


def yes_margins(model: Model, example: Example) -> dict[str, float | None]:
    """Each compared method's log-odds of yes against no."""
    cases = model.compare(
        example.picture, example.question, margins.COMPARED, style="yes-no", max_new_tokens=1
    )
    return {case.method: margin(case) for case in cases}


def search(model: Model, examples: tuple[Example, ...]) -> Iterator[str]:
    """Yields a tab-separated row for each question, with the facts that help to pick good examples."""
    yield "picture\tquestion\ttruth\tplain\tvscode\toutcome\tview\tview's lead\tplain p\tfinal p\tcutoff"
    for example in examples:
        case = make(model, ExampleRun(example, {"max_new_tokens": SEARCH_TOKENS}))
        assert isinstance(case, AskCase)
        *_, second, first = sorted(view.distance for view in case.views)
        final = max(candidate.final for candidate in case.contrasted.steps[0].candidates)
        vcd = [
            model.ask(case.image, case.prompt, "vcd", beta=beta, max_new_tokens=1).answer for beta in (0.1, 0)
        ]
        cells = [
            *(example.picture.name, example.question, example.truth, case.plain_answer, case.answer),
            *(outcome(case), case.selected, f"{first - second:.2f}"),
            *(f"{case.first_tokens[0].probability:.2f}", f"{final:.2f}"),
            f"without it VCD says {vcd[1]}" if vcd[0] != vcd[1] else "",
        ]
        yield "\t".join(" ".join(str(cell).split()) for cell in cells)


def remake(
    names: Annotated[list[str] | None, typer.Argument(help="Only these runs, or margins.")] = None,
    searching: Annotated[
        bool,
        typer.Option("--search", help="Store nothing: list what VSCoDe does on every labelled question."),
    ] = False,
    model: Annotated[str, typer.Option(help="A Hub id or a folder.")] = DEFAULT_MODEL,
    out: Annotated[Path, typer.Option(help="The folder of stored runs.")] = stored.FOLDER,
) -> None:
    """Remake the stored examples. Check the printed results: a lesson may now need another example."""
    known = {name: name for name in (*RUNS, "margins")}
    chosen = [look_up("run", name, known) for name in names or known]
    loaded = vlmcd.load(model)
    if searching:
        for row in search(loaded, labelled_questions()):
            print(row, flush=True)
        return
    cases = {}
    for name in filter(RUNS.__contains__, chosen):
        cases[name] = make(loaded, RUNS[name])
        print(f"{name}: {sentence(cases[name])}", flush=True)
    stored.store(cases, out)
    if "margins" in chosen:
        margins.store_margins(
            [(each, yes_margins(loaded, each)) for each in margins.presence_questions()], out
        )


if __name__ == "__main__":
    typer.run(remake)
