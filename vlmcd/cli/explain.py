"""`vlmcd check`, `vlmcd words` and `vlmcd look`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

import vlmcd
from vlmcd.adapters.format import Adapter
from vlmcd.cases.explanations import Claim, Layer, Token
from vlmcd.cli import common
from vlmcd.cli.common import output, printable
from vlmcd.errors import VlmcdError
from vlmcd.files import read_text
from vlmcd.images import load_image
from vlmcd.outputs import check_output
from vlmcd.render.cards import token_labels
from vlmcd.render.claims import distinct, reliability
from vlmcd.render.explanations import takeover
from vlmcd.settings import DEFAULT_MODEL, MAX_CHECKED_CHARACTERS, checked_text
from vlmcd.text.tagging import NOT_ENGLISH, is_english


def print_claims(text: str, claims: Sequence[Claim]) -> None:
    if not claims:
        output.print("The text claims nothing that can be checked." if is_english(text) else NOT_ENGLISH)
        return
    table = Table("Claim", "Kind", "Support", "", "The model prefers", box=None)
    for claim in distinct(claims):
        rival = f"“{claim.rival}” to “{claim.text}”" if claim.rival else ""
        row = claim.says or claim.text, claim.kind, f"{claim.support:.2f}", "doubtful" * claim.doubtful, rival
        table.add_row(*map(printable, row), style="bold" if claim.doubtful else "")
    output.print(table, "")


def text_for(image: Path, given: str | None) -> str:
    """The text that was given, or else the one in the .txt file that has the picture's name."""
    if given is None and not (file := image.with_suffix(".txt")).is_file():
        raise VlmcdError(f"There is no text for {image.name}: give one, or save it as {file.name}.")
    return checked_text(read_text(file) if given is None else given, "text", MAX_CHECKED_CHARACTERS)


def check(
    path: Annotated[Path, typer.Argument(metavar="IMAGE_OR_FOLDER")],
    text: Annotated[
        str | None,
        typer.Argument(help="An English text about the picture.", show_default="NAME.txt beside NAME.jpg"),
    ] = None,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    as_json: common.JsonOption = False,
) -> None:
    """Check the objects, attributes, counts, relations and denials of a text against the picture."""
    load = cache(lambda: vlmcd.load(model, precision))  # at the first readable picture
    results: list[dict[str, Any]] = []
    for image in common.pictures_in(path):
        try:
            picture = load_image(image)
            own_text = text_for(image, text)
        except VlmcdError as error:  # the other pictures are still checked
            if not path.is_dir():
                raise
            common.tell(str(error))
            results.append({"image": str(image), "error": str(error)})
            continue
        claims = load().check(picture, own_text) if is_english(own_text) else []
        notice = reliability() if is_english(own_text) else NOT_ENGLISH
        rows = [claim.model_dump() | {"doubtful": claim.doubtful} for claim in claims]
        info = load().info.model_dump(mode="json")
        results.append({"image": str(image), "claims": rows, "notice": notice, "model": info})
        if not as_json:
            output.print(printable(str(image)), style="bold")
            print_claims(own_text, claims)
    if as_json:
        common.print_json({"results": results} if path.is_dir() else results[0])
    elif any(result.get("claims") for result in results):
        output.print(reliability())
    if any("error" in result for result in results):
        raise typer.Exit(1)


def words(
    image: Path,
    text: str,
    prompt: Annotated[
        str | None, typer.Option(help="The prompt that the text answers.", show_default="the caption prompt")
    ] = None,
    adapter: common.AdapterOption = None,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    as_json: common.JsonOption = False,
) -> None:
    """Score a text of your own: each word's probability with the picture and without it."""
    picture = load_image(image)
    opened = Adapter.open(adapter) if adapter else None
    checked_text(text, "text")
    loaded = vlmcd.load(model, precision)
    scored = loaded.score(picture, text, prompt=prompt, adapter=opened)
    if as_json:
        rows = [word.model_dump() for word in scored]
        common.print_json({"words": rows, "model": loaded.info.model_dump(mode="json")})
        return
    cells = ((word.text, f"{word.with_picture:.2%}", f"{word.without_picture:.2%}") for word in scored)
    output.print(common.text_table(("Word", "With the picture", "Without"), cells))


def _lens_table(layers: Sequence[Layer]) -> Table:
    def likeliest(top: Sequence[Token]) -> str:
        labels = token_labels([token.text for token in top[:3]])
        return ", ".join(
            f"{label} {token.probability:.0%}" for label, token in zip(labels, top, strict=False)
        )

    rows = (
        (str(layer.index), likeliest(layer.top), likeliest(layer.top_without_picture)) for layer in layers
    )
    return common.text_table(("Layer", "With the picture", "Without"), rows)


def look(
    image: Path,
    question: Annotated[str | None, typer.Argument(help="Leave it out to caption the picture.")] = None,
    word: Annotated[
        str | None,
        typer.Option(help="A word of the answer.", show_default="its yes or no, or its most visual word"),
    ] = None,
    hide: Annotated[
        bool, typer.Option("--hide", help="Also black out the map's peak region and ask again.")
    ] = False,
    layers: Annotated[
        bool, typer.Option("--layers", help="Also print each layer's likeliest tokens at the word.")
    ] = False,
    adapter: common.AdapterOption = None,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    pairs: common.SetOption = None,
    save: Annotated[Path | None, typer.Option(help="Save the case, with its map, to this .zip file.")] = None,
    force: common.ForceOption = False,
    as_json: common.JsonOption = False,
) -> None:
    """Map where in the picture the model looks for a word."""
    picture = load_image(image)
    settings = common.parse_settings(pairs)
    opened = Adapter.open(adapter) if adapter else None
    if opened and question is not None:
        raise VlmcdError("An adapter writes captions: leave out the question, or the adapter.")
    if save:
        check_output(save, "case", [image], force)
    loaded = vlmcd.load(model, precision)
    case = loaded.explain(
        loaded.caption(picture, "debiased" if opened else "base", adapter=opened, **settings)
        if question is None
        else loaded.ask(picture, question, "plain", **settings),
        word,
        hide=hide,
        layers=layers,
        adapter=opened,
    )
    (text,) = case.texts.values()
    found = text.maps[-1]
    if as_json:
        common.print_json(
            {"text": text.text, "map": found.model_dump(), "model": case.model.model_dump(mode="json")}
        )
    else:
        across, down = found.peak
        output.print(printable(text.text), "")
        output.print(printable(f"The map of “{found.text}” peaks {across:.0%} across and {down:.0%} down."))
        if found.hidden:
            change = f"from {found.probability:.1%} to {found.hidden.probability:.1%}"
            output.print(printable(f"With that region hidden it goes {change}: {found.hidden.text}"))
        for caveat in found.caveats:
            output.print(caveat)
        if found.layers:
            output.print(_lens_table(found.layers), "", printable(takeover(found.layers)))
    if save:
        vlmcd.save_case(case, save, force=force)
