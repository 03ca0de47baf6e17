"""Methods and rules by name. `vlmcd.methods.plugins` adds to these tables."""

from dataclasses import replace

from vlmcd.methods.checked import CHECKED
from vlmcd.methods.controls import CUTOFF, PLAIN
from vlmcd.methods.crg import CRG
from vlmcd.methods.deco import DECO
from vlmcd.methods.dola import DOLA
from vlmcd.methods.focus import FOCUS
from vlmcd.methods.halc import HALC
from vlmcd.methods.icd import ICD
from vlmcd.methods.m3id import M3ID
from vlmcd.methods.method import GROUPS, Method
from vlmcd.methods.pai import PAI
from vlmcd.methods.rules import LOGIT, PROBABILITY, Rule
from vlmcd.methods.vaf import VAF
from vlmcd.methods.vcd import VCD
from vlmcd.methods.views import RECIPES
from vlmcd.methods.vscode import CORESET, RANDOM_CD, VSCODE, VSCODE_E, single_view
from vlmcd.methods.zoom import ZOOM
from vlmcd.settings import OWN_SETTINGS, OWN_VIEW, VIEWS, Settings, look_up

METHODS: dict[str, Method] = {
    "vscode": VSCODE,
    "plain": PLAIN,
    "cutoff": CUTOFF,
    **{view: single_view(view) for view in VIEWS},
    "random": RANDOM_CD,
    "coreset": CORESET,
    "vscode-e": VSCODE_E,
    "vcd": VCD,
    "icd": ICD,
    "crg": CRG,
    "m3id": M3ID,
    "halc": HALC,
    "zoom": ZOOM,
    "focus": FOCUS,
    "checked": CHECKED,
    "dola": DOLA,
    "deco": DECO,
    "pai": PAI,
    "vaf": VAF,
}
OWN_SETTINGS.update({setting.name: setting for method in METHODS.values() for setting in method.settings})
RULES: dict[str, Rule] = {"probability": PROBABILITY, "logit": LOGIT}
_OWN = {OWN_VIEW: single_view(OWN_VIEW)}  # not listed, as it works only with a picture of the user's


def resolve(name: str, settings: Settings, own_picture: bool = False) -> Method:
    """The method as these settings change it.

    A user's own picture takes the place of the method's contrasts, unless `views` lists it among others.
    """
    method = look_up("method", name, METHODS | _OWN)
    for view in (*settings.views, *settings.coreset):
        look_up("view", view, RECIPES)
    rule = method.rule if settings.rule is None else look_up("rule", settings.rule, RULES)
    if not method.contrasts:
        return method
    if own_picture and OWN_VIEW not in settings.views and method is not _OWN[OWN_VIEW]:
        subtracting = method if method.rule.any_contrast else VSCODE
        title = f"{subtracting.title} with your own view"
        method = replace(
            _OWN[OWN_VIEW],
            title=title,
            rule=subtracting.rule,
            cutoff=subtracting.cutoff,
            settings=subtracting.settings,
            single_view=False,
        )
    if settings.rule is None or rule is method.rule:
        return method
    return replace(method, rule=rule, title=f"{method.title}, {settings.rule} rule")


def grouped_methods(with_own_view: bool = False) -> dict[str, dict[str, Method]]:
    """The methods by group and then by name, as menus list them."""
    groups: dict[str, dict[str, Method]] = {group: {} for group in GROUPS}
    for name, method in (METHODS | _OWN if with_own_view else METHODS).items():
        groups.setdefault(method.group, {})[name] = method
    return {group: methods for group, methods in groups.items() if methods}
