"""Spells out a function's `**keywords`, so that `help()` and a notebook's completion show them."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, TypeVar

from pydantic import BaseModel

Function = TypeVar("Function", bound=Callable[..., Any])


def keywords(defaults: BaseModel, **others: object) -> Callable[[Function], Function]:
    """Adds `others` and every field of `defaults` to a function's signature and docstring."""

    def spell_out(function: Function) -> Function:
        named = inspect.signature(function).parameters.values()
        own = [each.replace(annotation=Parameter.empty) for each in named if each.kind != each.VAR_KEYWORD]
        more = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=d)
            for name, d in (others | dict(defaults)).items()
        ]
        function.__signature__ = inspect.Signature(own + more)  # type: ignore[attr-defined]
        fields = type(defaults).model_fields.items()
        lines = [f"{name}: {field.description}" for name, field in fields if field.description]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines])
        return function

    return spell_out
