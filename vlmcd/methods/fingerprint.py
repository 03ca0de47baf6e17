"""Tells whether a user's function still does what it did, wherever and however it was defined."""

import hashlib
import pickle
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parent),
)


def fingerprint(value: object) -> str:
    """Covers its code, and the values and other functions of the user's that this code refers to."""
    digest = hashlib.sha256()
    for part in _parts(value, {}):
        digest.update(hashlib.sha256(part).digest())
    return digest.hexdigest()[:16]


def _names(code: CodeType) -> list[str]:
    inner = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)
    )
    return [*code.co_names, *inner]


def _is_library(path: str | None) -> bool:
    return path is None or path.startswith((*_LIBRARIES, "<frozen"))


def _parts(value: Any, seen: dict[int, object]) -> Iterator[bytes]:
    if value is None or isinstance(value, str | bytes | int | float):
        yield repr(value).encode(errors="replace")
    elif id(value) not in seen:
        seen[id(value)] = value  # held, so that no other object takes its id
        for piece in _pieces(value):
            yield from _parts(piece, seen)


def _pieces(value: Any) -> list[Any]:
    """What the value consists of. File names and line numbers are left out, as they change nothing."""
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        if _is_library(value.__code__.co_filename):
            return [value.__qualname__, closure]
        used = [value.__globals__.get(name) for name in _names(value.__code__)]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, ModuleType):
        file = getattr(value, "__file__", None)
        return [value.__name__ if _is_library(file) else Path(str(file)).read_bytes()]
    if isinstance(value, type):
        return [value.__qualname__, [each for each in vars(value).values() if isinstance(each, FunctionType)]]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple | set | frozenset):
        return list(value) if isinstance(value, list | tuple) else sorted(value, key=repr)
    if hasattr(value, "detach"):  # a tensor's pickle holds its address
        return [value.detach().float().cpu().numpy()]
    if hasattr(value, "tobytes"):
        return [value.tobytes()]
    if hasattr(value, "__dict__"):
        return [type(value), vars(value)]
    try:
        return [pickle.dumps(value)]
    except (pickle.PicklingError, TypeError, AttributeError):  # a lock, or an open file
        return [type(value)]
