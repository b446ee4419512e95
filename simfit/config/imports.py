"""Everything that a user's module imports, read from its source so that imports inside functions count."""

import ast
import hashlib
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from importlib.machinery import ModuleSpec, all_suffixes
from importlib.util import cache_from_source
from pathlib import Path

from simulators.custom import Function, searching

_OURS = ("simfit", "simulators")  # the cache keys these itself
_BY_NAME = {"import_module", "__import__", "resolve_name", "spec_from_file_location", "run_path", "exec"}
_STANDARD = Path(sysconfig.get_path("stdlib"))


def fresh_function(name: str, folder: Path) -> tuple[Function, Imports]:
    """``module:name``, sought in ``folder`` first, which will be imported afresh; and what it imports."""
    with searching(folder):
        imports = Imports(re.split("[.:]", name)[0])
    imports.drop_bytecode()
    return Function(name, folder, tuple(imports.own)), imports


class Imports:
    """The top-level modules that ``module`` needs, at any depth. A package counts as a whole.

    Attributes
    ----------
    own
        The files of each module that is the user's own: beside the experiment, on the path, or editable.
    libraries
        The versions of each that is installed.
    """

    def __init__(self, module: str) -> None:
        self.own: dict[str, list[Path]] = {}
        self.libraries: dict[str, list[str]] = {}
        self._contents: dict[Path, list[tuple[metadata.Distribution, set[str]]]] = {}
        # A script that is running cannot be imported again, and a library can be edited in place.
        self._named = _files(_places(module))
        waiting, seen = {module}, {"", *_OURS}
        if module == "__main__":
            waiting = {name for file in self._named for name in _imported(file)}
        while waiting := waiting - seen - {"__main__"}:
            seen.add(name := waiting.pop())
            places = _places(name)
            if versions := [version for place in places for version in self._versions(name, place.parent)]:
                self.libraries[name] = versions
            elif files := _files(places):
                self.own[name] = files
                waiting.update(name for file in files for name in _imported(file))

    def _versions(self, name: str, folder: Path) -> list[str]:
        """Of the distributions that installed a module in a folder. An editable one installs none."""
        if folder not in self._contents:
            self._contents[folder] = [
                (found, _provided(found, folder)) for found in metadata.distributions(path=[str(folder)])
            ]
        return sorted(found.version for found, names in self._contents[folder] if name in names)

    def fingerprint(self) -> bytes:
        """Changes with any of the files or versions, and not with where they lie."""
        files = [*self._named, *(file for _, its in sorted(self.own.items()) for file in its)]
        digests = [(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files]
        return repr((digests, sorted(self.libraries.items()))).encode()

    def drop_bytecode(self) -> None:
        """Python trusts it if a file has the same size and second, and so misses a quick edit."""
        for file in (file for files in self.own.values() for file in files):
            with suppress(OSError):
                Path(cache_from_source(str(file))).unlink()


def _places(name: str) -> list[Path]:
    """The file or folders that a fresh import would read; none for the standard library or a missing module."""
    loaded = getattr(sys.modules.get(name), "__file__", None)
    if name == "__main__":
        return [Path(loaded)] if loaded else []
    if name in sys.stdlib_module_names and name in sys.modules and (not loaded or _is_standard(loaded)):
        return []
    specs = (finder.find_spec(name, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    spec = next(filter(None, specs), ModuleSpec(name, None))
    places = spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else [])
    return [Path(place) for place in places if not (name in sys.stdlib_module_names and _is_standard(place))]


def _is_standard(place: str) -> bool:
    return Path(place).resolve().is_relative_to(_STANDARD.resolve().parent)


def _files(places: list[Path]) -> list[Path]:
    found = (file for place in places for file in (sorted(place.rglob("*")) if place.is_dir() else [place]))
    return [file for file in found if _is_module(file)]


def _is_module(file: Path) -> bool:
    return file.name.endswith(tuple(all_suffixes())) and file.parent.name != "__pycache__" and file.is_file()


def _provided(distribution: metadata.Distribution, folder: Path) -> set[str]:
    """The top-level modules that a distribution put in its folder."""
    if record := distribution.read_text("RECORD"):
        return {line.partition("/")[0].partition(".")[0] for line in record.splitlines()}
    if folder.name.endswith("-packages"):  # a system's package manager leaves no record
        return {*(distribution.read_text("top_level.txt") or "").split(), str(distribution.name).lower()}
    return set()


def _imported(file: Path) -> Iterator[str]:
    """Top-level names that a file imports. If it imports by a name that it computes, that may be any beside it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError, ValueError:  # compiled, or broken, which importing it will report
        return
    for node in nodes:
        match node:
            case ast.Import(names=names):
                yield from (alias.name.partition(".")[0] for alias in names)
            case ast.ImportFrom(module=str(module), level=0):
                yield module.partition(".")[0]
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)) if called in _BY_NAME:
                match node.args:
                    case [ast.Constant(value=str(module))] if called in ("import_module", "__import__"):
                        yield module.partition(".")[0]
                    case _:
                        beside = (*file.parent.glob("*.py"), *file.parent.glob("*/__init__.py"))
                        yield from (
                            path.relative_to(file.parent).parts[0].removesuffix(".py") for path in beside
                        )
