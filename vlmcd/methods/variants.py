"""The captions that can be compared. Only those from a trained adapter are called debiased."""

from vlmcd.errors import VlmcdError
from vlmcd.methods.method import Method
from vlmcd.methods.table import METHODS
from vlmcd.settings import Record, look_up


class Variant(Record):
    title: str
    adapted: bool = False
    blocked: bool = False
    method: str = "plain"
    asks_for_detail: bool = False

    def titled(self, method: Method) -> "Variant":
        """A copy whose title names the method as it ran, which may be with another rule."""
        usual = METHODS[self.method].title
        return self.model_copy(update={"title": self.title.replace(f" + {usual}", f" + {method.title}")})


BASES = {"base": Variant(title="Base"), "debiased": Variant(title="Debiased", adapted=True)}


def with_method(base: str, method: str) -> Variant:
    title = f"{BASES[base].title} + {look_up('method', method, METHODS).title}"
    return BASES[base].model_copy(update={"title": title, "method": method})


# The variants that menus offer. `find_variant` also accepts base-METHOD and debiased-METHOD for any method.
VARIANTS = {
    "base": BASES["base"],
    "blocked": Variant(title="EOS blocked", blocked=True),
    "debiased": BASES["debiased"],
    "checked": Variant(title="Checked", adapted=True, method="checked"),
    "base-vscode": with_method("base", "vscode"),
    "debiased-vscode": with_method("debiased", "vscode"),
    "detail": Variant(title="Asked for detail", asks_for_detail=True),
}
DEFAULT_VARIANTS = ("base", "blocked", "debiased")


def find_variant(name: str) -> Variant:
    spelled = name.strip().lower() if isinstance(name, str) else ""
    base, _, method = spelled.partition("-")
    if spelled in VARIANTS:
        return VARIANTS[spelled]
    if base in BASES and method:
        return with_method(base, method)
    raise VlmcdError(
        f"There is no caption variant called {name!r}: choose from {', '.join(VARIANTS)}, "
        "or put base- or debiased- before a method."
    )
