"""The folder that a command writes: its summary, its tables and its report."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import Table

from .. import __version__
from ..config.settings import Schema
from ..errors import InputError
from ..morphology.jit import ENGINE
from ..report.page import Page
from ..survey.naming import matching_files
from ..survey.table_output import write_table
from .files import FORMAT, check_folder, check_replaceable, is_ours, read_summary, replacing

_LIBRARIES = ("astropy", "emcee", "galsim", "numba", "numpy", "scikit-learn", "scipy", "sep")


type Json = dict[str, Any]
"""A summary.json's content. Only users and this module read it; the rest of simfit passes named results."""

Folder = str | PathLike | None


def plain(value: Any) -> Any:
    """Tables, arrays, named tuples and numbers as JSON holds them, with None for NaN."""
    if isinstance(value, Table):
        return [plain(dict(row)) for row in value]
    value = value._asdict() if hasattr(value, "_asdict") else value
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def flat(result: Any, *inner: str) -> Json:
    """A named tuple's fields, with the contents of the ``inner`` ones in their place."""
    fields = plain(result)
    return {
        key: item
        for name, value in fields.items()
        for key, item in (value if name in inner else {name: value}).items()
    }


def rows_table(rows: Iterable[Sequence[Any]], names: Sequence[str]) -> Table:
    """A table that keeps its columns even without rows."""
    return Table(rows=list(rows) or None, names=names)


def _choices(settings: Any) -> Any:
    """What makes two experiments differ: not the ``fit`` section, nor keys that one leaves unset."""
    if not isinstance(settings, dict):
        return settings
    return {
        key: _choices(value) for key, value in settings.items() if key != "fit" and value not in (None, [])
    }


def _checksum(paths: list[Path]) -> str:
    """A file's SHA-256; for several, that of their checksums in order."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


@dataclass(frozen=True)
class Outcome:
    """The folder that a command wrote, its summary.json, and the ``text`` that it prints."""

    folder: Path
    summary: Json
    text: str


@dataclass(frozen=True)
class Results:
    """``settings`` are an experiment's, as JSON, and ``inputs`` has the checksum of each file that they name.

    ``files`` are the names, or globs, of all that the command may write.
    """

    folder: Path
    command: str
    settings: Json
    inputs: dict[str, str]
    files: tuple[str, ...]

    @classmethod
    def claim(
        cls,
        folder: Folder,
        name: str,
        command: str,
        experiment: Schema,
        overwrite: bool,
        files: tuple[str, ...],
    ) -> Self:
        """Choose the folder before any long work, refusing one where ``files`` would replace an input.

        Without ``overwrite``, they may replace only those of the same experiment. Without a folder, take
        results/``name``, or the first free one of results/``name``-2 and so on. Nothing is made until it is written.
        """
        numbered = (Path("results") / (name if i == 1 else f"{name}-{i}") for i in itertools.count(1))
        settings, files = experiment.model_dump(mode="json"), ("summary.json", "report.html", *files)
        sources = {key: matching_files(pattern) for key, pattern in experiment.files()}
        inputs = {key: _checksum(paths) for key, paths in sources.items()}
        candidates = (
            cls(path, command, settings, inputs, files) for path in ([Path(folder)] if folder else numbered)
        )
        results = next(one for one in candidates if folder or overwrite or one._is_free())
        check_folder(results.folder)
        check_replaceable(results._existing(), itertools.chain(*sources.values()), overwrite)
        if folder and not (overwrite or results._is_free()):
            raise InputError(
                f"{folder} holds results of another experiment; choose another folder, or pass --overwrite"
            )
        return results

    def _existing(self) -> list[Path]:
        return [path for name in self.files for path in self.folder.glob(name)]

    def _is_free(self) -> bool:
        if not (existing := self._existing()):
            return True
        try:
            summary = read_summary(self.folder)
            theirs = summary["command"], summary["inputs"], _choices(summary["experiment"])
            return theirs == (self.command, self.inputs, _choices(self.settings)) and all(
                map(is_ours, existing)
            )
        except OSError, ValueError, KeyError, TypeError, AttributeError:
            return False

    def write(self, summary: Json, tables: dict[str, Table], page: Page) -> Outcome:
        """Write everything. The summary gains the page's warnings, and a record of how it was made.

        The summary goes first, so that a run stopped halfway through still owns the folder.
        """
        versions = {"simfit": __version__, "engine": ENGINE, **{name: version(name) for name in _LIBRARIES}}
        summary = {
            "format": FORMAT,
            "command": self.command,
            **plain(summary),
            "warnings": page.warnings,
            "experiment": self.settings,
            "inputs": self.inputs,
            "versions": versions,
        }
        with replacing(self.folder / "summary.json") as partial:
            partial.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n", encoding="utf-8")
        for name, table in tables.items():
            assert any(fnmatch(name, claimed) for claimed in self.files), f"{name} was not claimed"
            table.meta["format"] = FORMAT
            write_table(table, self.folder / name)
        page.write(self.folder / "report.html")
        return Outcome(self.folder, summary, page.as_text())
