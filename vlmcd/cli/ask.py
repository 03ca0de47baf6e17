"""`vlmcd ask`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

import vlmcd
from vlmcd.cases.types import AskCase
from vlmcd.cli import common
from vlmcd.cli.common import output, printable
from vlmcd.errors import VlmcdError
from vlmcd.images import load_image
from vlmcd.methods.table import METHODS, resolve
from vlmcd.outputs import check_output
from vlmcd.settings import ASK_PRESETS, DEFAULT_MODEL, checked_history, checked_text, look_up, with_style


def print_case(case: AskCase) -> None:
    table = Table("", "View", f"Distance ({case.settings.distance})", "Likeliest first tokens", box=None)
    for view in case.views:
        tokens = "  ".join(f"{token.text!r} {token.probability:.0%}" for token in view.top[:3])
        selected = view.name == case.selected
        table.add_row(
            ">" * selected, view.name, f"{view.distance:.3f}", tokens, style="bold" if selected else ""
        )
    output.print(table, "")
    answers = Table.grid(padding=(0, 2))
    answers.add_row("Plain", printable(case.plain.attributed))
    if not case.about.is_plain:
        title = case.about.title
        several = case.selected and len(case.views) > 2
        label = f"{title} ({case.selected})" if several else title
        answers.add_row(label, printable(case.contrasted.attributed), style="bold")
    output.print(answers)
    notes = [view.note for view in case.views]
    for remark in map(printable, filter(None, [*notes, case.notice, case.premise_notice, case.model.caveat])):
        output.print(f"\n{remark}")


def ask(
    image: Path,
    question: str,
    method: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(METHODS)}.", show_default="vscode")
    ] = None,
    style: Annotated[
        str | None, typer.Option(help="The form of answer to ask for: yes-no, one-word, letter or free.")
    ] = None,
    history: Annotated[
        list[str] | None,
        typer.Option(help="An earlier turn. Give it twice: first the question, and then its answer."),
    ] = None,
    rule: common.RuleOption = None,
    contrast: common.ContrastOption = None,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    preset: common.PresetOption = "default",
    seed: common.SeedOption = None,
    coreset: common.CoresetOption = None,
    pairs: common.SetOption = None,
    save: Annotated[Path | None, typer.Option(help="Also save the case to this .zip file.")] = None,
    force: common.ForceOption = False,
    plugins: common.PluginOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Ask about a picture, and see the plain answer beside the contrasted one."""
    # Bad input is refused before the wait for the model.
    picture = load_image(image)
    contrast_picture = contrast and load_image(contrast)
    with_style(checked_text(question), style)
    texts = history or []
    if len(texts) % 2:
        raise VlmcdError("Give --history twice for each earlier turn: first the question, then its answer.")
    turns = checked_history(list(zip(texts[::2], texts[1::2], strict=True)))
    method = method or ("coreset" if coreset else "vscode")
    settings = look_up("preset", preset, ASK_PRESETS)
    settings = settings.changed(**common.parse_settings(pairs, coreset, seed=seed, rule=rule))
    resolve(method, settings, contrast_picture is not None)
    if save:
        check_output(save, "case", [image, coreset, contrast, *(plugins or ())], force)

    loaded = vlmcd.load(model, precision)
    with common.progress_bar() as bar:
        task = bar.add_task("Views")
        for (case,) in loaded.stream_answers(
            picture, question, method, style=style, contrast=contrast_picture, history=turns, **dict(settings)
        ):
            early = f"Plain: {printable(case.plain_answer)[-40:]}. " if case.plain.steps else ""
            bar.update(task, description=f"{early}Views")
            bar.update(task, completed=len(case.views), total=len(case.views) + len(case.pending))
    if as_json:
        common.print_json(case.summary())
    else:
        print_case(case)
    if save:
        vlmcd.save_case(case, save, force=force)
