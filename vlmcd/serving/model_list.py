"""The list of models that a visitor sees: what each needs, whether it fits, and where it is."""

from dataclasses import dataclass
from pathlib import Path

from vlmcd.models.loading.catalogue import CATALOGUE, CatalogueModel
from vlmcd.models.loading.download import at_hand
from vlmcd.models.memory import AUTOMATIC, SMALL_MODEL, Size, fitting, gigabytes, least
from vlmcd.serving.manager import Loaded, Status
from vlmcd.serving.rights import Rights
from vlmcd.settings import Precision


@dataclass(frozen=True)
class ListedModel:
    name: str
    title: str
    hub_id: str  # empty for a folder, because visitors must not see its path
    note: str
    parameters: str
    memory: str
    fits: bool | None  # None if that is not known until the model's config.json is read
    advice: str
    loaded: Loaded | None
    downloaded: bool


def count(parameters: int) -> str:
    return f"{parameters / 1e9:.1f}B" if parameters >= 1e9 else f"{parameters / 1e6:.0f}M"


def fit(size: Size, precision: Precision, status: Status) -> tuple[int, bool, str]:
    """Returns the bytes that a model needs, whether they fit in the budget, and a label that says so."""
    if estimate := fitting(size, precision, status.kind, status.budget):
        return estimate.total, True, f"Fits at {estimate.precision}" if precision in AUTOMATIC else "Fits"
    lower = fitting(size, "auto", status.kind, status.budget)
    return least(size, precision, status.kind), False, f"Needs {lower.precision}" if lower else "Too large"


def listing(name: str, entry: CatalogueModel | None, precision: Precision, status: Status) -> ListedModel:
    copies = (one for one in status.loaded if one.name == name)
    loaded = max(copies, key=lambda one: one.info.precision == precision, default=None)
    files = at_hand(name)
    memory, fits, advice = (loaded.bytes, True, "Fits") if loaded else (0, None, "")
    if entry:
        memory, fits, advice = fit(entry.size, precision, status)
    note = entry.note if entry else f"{loaded.info.family} family." if loaded else ""
    if entry and fits and status.kind == "cpu" and entry.size.parameters > SMALL_MODEL:
        note += " Very slow without a GPU."
    return ListedModel(
        name=name,
        title=entry.title if entry else Path(files.name if files else name).name,
        hub_id="" if files and not files.revision else name,
        note=note,
        parameters=count(entry.size.parameters) if entry else "",
        memory=gigabytes(memory) if memory else "",
        fits=fits,
        advice=advice,
        loaded=loaded,
        downloaded=files is not None,
    )


def listed_models(rights: Rights, status: Status, chosen: str, precision: Precision) -> list[ListedModel]:
    """The models that the server offers. Its owner also sees the loaded ones and the whole catalogue."""
    entries = {entry.id: entry for entry in CATALOGUE}
    names = list(rights.config.offered_models)
    if rights.is_owner:
        others = {*names, chosen, *(one.name for one in status.loaded)} - entries.keys()
        names = [*sorted(others), *entries]
    return [listing(name, entries.get(name), precision, status) for name in names]
