"""Fingerprints a plug-in, so that a run refuses to resume after the plug-in has changed.

A fingerprint covers the plug-in's source files and the user's files that they import. It also covers its
functions and the values that they refer to, which can differ between two runs of one file. For a plug-in in
a notebook cell or in the running script, it covers only those functions and values.
"""

import ast
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from pickle import PicklingError
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

PLUGIN_MODULE = "vlmcd_plugin"  # the module name under which a plug-in file runs, wherever it lies
_LIBRARIES = (
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
    *map(Path, [*site.getsitepackages(), site.getusersitepackages()]),
    Path(__file__).parents[1],
)


class Fingerprint:
    """Reads the files when a plug-in is registered, as an edit after that does not change what runs."""

    def __init__(self, plugin: object) -> None:
        self.plugin = plugin
        self._sources: dict[Path, bytes] = {}
        self.digest()

    def digest(self) -> str:
        hashes = (hashlib.sha256(part).digest() for part in self._parts(self.plugin, {}))
        return hashlib.sha256(b"".join(hashes)).hexdigest()[:16]

    def _parts(self, value: Any, seen: dict[int, object]) -> Iterator[bytes]:
        if value is None or isinstance(value, str | bytes | int | float):
            yield repr(value).encode(errors="replace")
        elif id(value) not in seen:
            seen[id(value)] = value  # held, so that no other object takes its id
            for piece in self._pieces(value):
                yield from self._parts(piece, seen)

    def _source(self, file: Path) -> bytes:
        if file not in self._sources:
            self._sources[file] = hashlib.sha256(b"".join(map(Path.read_bytes, _with_imports(file)))).digest()
        return self._sources[file]

    def _pieces(self, value: Any) -> list[Any]:
        """The values that make up this one. File names and line numbers are left out."""
        if isinstance(value, FunctionType):
            code = value.__code__
            file = Path(code.co_filename).absolute()
            held = [value.__defaults__, value.__kwdefaults__, value.__closure__]
            if _is_library(file) and value.__module__ != PLUGIN_MODULE:
                return [value.__qualname__, value.__closure__]
            has_source = value.__module__ != "__main__" and (file in self._sources or file.is_file())
            used = [value.__globals__.get(name) for name in _names(code)]
            return [code, held, used, self._source(file) if has_source else None]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, ModuleType):
            file = Path(getattr(value, "__file__", None) or "")
            return [self._source(file) if file.suffix == ".py" and not _is_library(file) else value.__name__]
        return _contents(value)


def _contents(value: Any) -> list[Any]:
    if isinstance(value, type):
        if _is_library_class(value):
            return [value.__qualname__]
        members = [each for name, each in vars(value).items() if callable(each) or not name.startswith("__")]
        return [value.__qualname__, value.__bases__, members]
    if isinstance(value, CellType):
        return [value.cell_contents] if value != CellType() else []
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple | set | frozenset):
        return list(value) if isinstance(value, list | tuple) else sorted(value, key=repr)
    if hasattr(type(value), "detach") and hasattr(value, "numpy"):  # a tensor would pickle its address
        return [value.detach().float().cpu().numpy()]
    try:  # pickle's description of an object, and the function behind a decorator such as `cache`
        return [value.__reduce_ex__(4), getattr(value, "__wrapped__", None)]
    except (TypeError, PicklingError):  # a lock, an open file or a static method
        return [type(value), getattr(value, "__wrapped__", None)]


def _names(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return [*code.co_names, *inner]


def _is_library(file: Path) -> bool:
    return file.name.startswith("<frozen") or any(map(file.is_relative_to, _LIBRARIES))


def _is_library_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    file = getattr(module, "__file__", None)
    return _is_library(Path(file)) if file else kind.__module__ in sys.builtin_module_names


def _with_imports(file: Path) -> list[Path]:
    """The file, and every module or package of the user's that it imports, directly or not."""
    files = [file]
    for each in files:
        with suppress(SyntaxError):  # a package may hold a file that is never imported
            for node in ast.walk(ast.parse(each.read_bytes())):
                files += [found for found in _imported(node, each) if found not in files]
    return files


def _imported(node: ast.AST, file: Path) -> Iterator[Path]:
    if isinstance(node, ast.ImportFrom) and node.level:
        yield from sorted(file.parents[node.level - 1].rglob("*.py"))
    elif isinstance(node, ast.Import | ast.ImportFrom):
        for name in [node.module or ""] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]:
            spec = PathFinder.find_spec(name.partition(".")[0])
            places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
            for place in map(Path, filter(None, places)):
                if not _is_library(place):
                    yield from [place] if place.suffix == ".py" else sorted(place.rglob("*.py"))
