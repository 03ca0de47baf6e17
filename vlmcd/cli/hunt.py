"""`vlmcd hunt`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import vlmcd
from vlmcd.cli import common
from vlmcd.cli.common import output
from vlmcd.errors import VlmcdError
from vlmcd.images import load_image
from vlmcd.outputs import check_folder
from vlmcd.settings import DEFAULT_MODEL
from vlmcd.tasks.hunt.suspects import NOTHING_FOUND, UNCONFIRMED, Suspect

if TYPE_CHECKING:
    from vlmcd.evaluate.hunts import HuntFolder
    from vlmcd.model import Model

MOST_LISTED = 20  # how many of a folder's suspects are printed


def print_suspects(suspects: Sequence[Suspect], photos: Sequence[str] = ()) -> None:
    titles = ["Photo"] * bool(photos) + ["Suspect", "Question", "It said", "Why we doubt it"]
    rows = ((*photos[n : n + 1], s.title, s.question, s.answer, s.reason) for n, s in enumerate(suspects))
    table = common.text_table(titles, rows)
    output.print(*([table, "", UNCONFIRMED] if suspects else [NOTHING_FOUND]), sep="\n")


def hunt(
    photos: Annotated[Path, typer.Argument(metavar="PHOTO_OR_FOLDER")],
    out: Annotated[
        Path | None,
        typer.Option(help="For a folder: where its suspects are kept.", show_default="FOLDER-hunt"),
    ] = None,
    detector: Annotated[
        bool, typer.Option(help="Check answers with a detector, as well as by zooming.")
    ] = True,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    as_json: common.JsonOption = False,
) -> None:
    """Find questions about your photos that the model probably gets wrong. The same command resumes."""
    load = partial(vlmcd.load, model, precision)
    if photos.is_dir():
        from vlmcd.evaluate.hunts import HUNT

        out = out or Path(f"{photos.resolve().name}-hunt")
        common.pictures_in(photos)  # refuses an empty folder before the model loads
        check_folder(out, HUNT)
        hunt_folder(load(), photos, out, detector, as_json)
        return
    picture = load_image(photos)
    if out:
        raise VlmcdError("--out is for a folder of photos. For one photo, use --json to keep the suspects.")
    loaded = load()
    suspects = loaded.hunt(picture, detector=detector)
    common.tell(suspects.notice, loaded.info.caveat)
    if as_json:
        common.print_json(suspects.summary() | {"model": loaded.info.model_dump(mode="json")})
    else:
        print_suspects(suspects)


def hunt_folder(model: "Model", photos: Path, out: Path, detector: bool, as_json: bool) -> None:
    from vlmcd.evaluate.hunts import HuntFolder, HuntSetup
    from vlmcd.tasks.hunt.search import detector_fault

    if fault := detector and detector_fault():
        common.tell(str(fault))
    with HuntFolder.claimed(out, HuntSetup.of(model.backend, photos, out, detector and not fault)) as folder:
        faults = hunt_waiting(model, folder)
        ranked = folder.ranked()
        if folder.verdicts():
            with suppress(VlmcdError):  # the user has edited the table
                folder.write_table()  # it must not keep verdicts on photos that have changed
    common.tell(model.info.caveat)
    if as_json:
        suspects = [
            {"image": str(photos / each.hunted.photo), **each.suspect.model_dump()} for each in ranked
        ]
        common.print_json(
            {"suspects": suspects, "errors": faults, "model": model.info.model_dump(mode="json")}
        )
    else:
        print_suspects(
            [each.suspect for each in ranked[:MOST_LISTED]], [each.hunted.photo for each in ranked]
        )
    review = f"To review them, run `vlmcd serve` and open {out.resolve()} under Cases, Review a hunt."
    common.tell(f"{len(ranked):,} suspects are in {out}. {review}")
    if faults:
        raise typer.Exit(1)


def hunt_waiting(model: "Model", folder: "HuntFolder") -> list[str]:
    """Hunts the new and changed photos. Returns an error for each unreadable one, which stays waiting."""
    faults = []
    for photo in common.track(folder.waiting(), "Photos"):
        try:
            picture = load_image(photo)
        except VlmcdError as error:
            faults.append(str(error))
            common.tell(str(error))
        else:
            folder.add(photo, model.hunt(picture, detector=folder.setup.detector))
    return faults
