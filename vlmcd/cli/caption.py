"""`vlmcd caption`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

import vlmcd
from vlmcd.adapters.format import Adapter
from vlmcd.cases.types import CaptionCase
from vlmcd.cli import common
from vlmcd.cli.common import output, printable
from vlmcd.errors import VlmcdError
from vlmcd.images import load_image
from vlmcd.methods.table import resolve
from vlmcd.methods.variants import VARIANTS, find_variant
from vlmcd.outputs import check_output
from vlmcd.settings import CAPTION_PRESETS, DEFAULT_MODEL, look_up

PICTURES_PER_BATCH = 8


def print_case(path: Path, case: CaptionCase) -> None:
    output.print(printable(str(path)), style="bold")
    table = Table.grid(padding=(0, 2))
    for text in case.captions.values():
        table.add_row(text.variant.title, text.length, printable(text.attributed))
    output.print(table, "")


def case_paths(save: Path, images: list[Path], others: list[Path | None], force: bool) -> list[Path]:
    """Where each picture's case will be saved. No input may be replaced."""
    inputs = [*images, *others]
    check_output(save, "case", inputs, force)  # always checked, to catch a slip such as `--save *.jpg`
    paths = [save.with_stem(f"{save.stem}-{number}") for number in range(1, len(images) + 1)]
    if len(paths) == 1:
        return [save]
    for path in paths:
        check_output(path, "case", inputs, force)
    return paths


def caption(
    paths: Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER...")],
    variants: Annotated[
        str | None, typer.Option(help=f"Some of {', '.join(VARIANTS)}, base-METHOD and debiased-METHOD.")
    ] = None,
    adapter: common.AdapterOption = None,
    prompt: Annotated[str | None, typer.Option(help="A prompt to use instead of the adapter's.")] = None,
    rule: common.RuleOption = None,
    contrast: common.ContrastOption = None,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    preset: common.PresetOption = "default",
    seed: common.SeedOption = None,
    pairs: common.SetOption = None,
    save: Annotated[
        Path | None,
        typer.Option(help="Also save to this .zip file; several pictures get NAME-1.zip and so on."),
    ] = None,
    force: common.ForceOption = False,
    plugins: common.PluginOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Compare the base, EOS-blocked and debiased captions of one or more pictures."""
    images = [image for path in paths for image in common.pictures_in(path)]
    is_single = len(paths) == 1 and not paths[0].is_dir()
    settings = look_up("preset", preset, CAPTION_PRESETS)
    settings = settings.changed(**common.parse_settings(pairs, seed=seed, rule=rule))
    names = None if variants is None else variants.replace(",", " ").split()
    for name in names or []:
        resolve(find_variant(name).method, settings)
    options = {"adapter": Adapter.open(adapter) if adapter else None, "prompt": prompt, **dict(settings)}
    options["contrast"] = contrast and load_image(contrast)
    saves = case_paths(save, images, [contrast, *(plugins or ())], force) if save else []

    loaded = None  # loaded at the first readable picture
    results = {}
    notice = ""
    with common.progress_bar() as bar:
        task = bar.add_task("Pictures", total=len(images))
        for start in range(0, len(images), PICTURES_PER_BATCH):
            pictures = {}
            for index, path in enumerate(images[start : start + PICTURES_PER_BATCH], start):
                try:
                    pictures[index] = load_image(path)
                except VlmcdError as error:  # the other pictures still get their captions
                    if is_single:
                        raise
                    common.tell(str(error))
                    results[index] = dict[str, Any](image=str(path), error=str(error))
            if not pictures:
                continue
            loaded = loaded or vlmcd.load(model, precision)
            for index, case in zip(
                pictures, loaded.captions(list(pictures.values()), names, **options), strict=True
            ):
                results[index] = {"image": str(images[index]), **case.summary()}
                notice = case.notice
                if not as_json:
                    print_case(images[index], case)
                if save:
                    vlmcd.save_case(case, saves[index], force=force)
            bar.update(task, completed=len(results))
    common.tell(notice, loaded.info.caveat if loaded else None)
    if as_json:
        common.print_json(results[0] if is_single else {"results": [results[i] for i in sorted(results)]})
    if any("error" in result for result in results.values()):
        raise typer.Exit(1)
