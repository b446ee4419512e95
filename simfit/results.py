"""The folder that a command writes: its summary, its tables and its report."""

import hashlib
import itertools
import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from astropy.table import Table

from . import __version__
from .errors import InputError
from .files import replacing
from .morphology.jit import ENGINE
from .report.page import Page
from .settings import Section
from .survey.images import matching_files
from .survey.tables import write_table

FORMAT = 1
_LIBRARIES = ("astropy", "emcee", "galsim", "numba", "numpy", "scikit-learn", "scipy", "sep")


def _checksum(pattern: Path) -> str:
    """A file's SHA-256; for a folder or a pattern, that of its files' checksums in order."""
    digests = []
    for path in matching_files(pattern):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


@dataclass(frozen=True)
class Outcome:
    """The folder that a command wrote, and its summary.json."""

    folder: Path
    summary: dict[str, Any]


@dataclass(frozen=True)
class Results:
    """``settings`` are an experiment's, as JSON, and ``inputs`` has the checksum of each file that they name."""

    folder: Path
    command: str
    settings: dict[str, Any]
    inputs: dict[str, str]

    @classmethod
    def claim(
        cls,
        folder: Path | None,
        name: str,
        command: str,
        experiment: Section,
        overwrite: bool,
        files: tuple[str, ...],
    ) -> Self:
        """Choose the folder before any long work, refusing one where ``files`` would replace another run's.

        Without a folder, take results/``name``, or the first free one of results/``name``-2 and so on.
        """
        numbered = (Path("results") / (name if i == 1 else f"{name}-{i}") for i in itertools.count(1))
        settings = experiment.model_dump(mode="json")
        inputs = {key: _checksum(path) for key, path in experiment.files()}
        candidates = (cls(path, command, settings, inputs) for path in ([folder] if folder else numbered))
        results = next((one for one in candidates if overwrite or one._is_free(files)), None)
        if results is None:
            raise InputError(
                f"{folder} holds results of another experiment; choose another folder, or pass --overwrite"
            )
        try:
            results.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {results.folder}: {error.strerror}") from error
        return results

    def _is_free(self, files: tuple[str, ...]) -> bool:
        if not any((self.folder / name).exists() for name in ("summary.json", "report.html", *files)):
            return True
        try:
            summary = json.loads((self.folder / "summary.json").read_bytes())
            theirs = summary["command"], summary["inputs"], {**summary["experiment"], "fit": 0}
            return theirs == (self.command, self.inputs, {**self.settings, "fit": 0})
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def write(self, summary: dict[str, Any], tables: dict[str, Table], page: Page) -> dict[str, Any]:
        """Write everything, and return the summary with its record of how it was made.

        The summary goes first, so that a run stopped halfway through still owns the folder.
        """
        versions = {"simfit": __version__, "engine": ENGINE, **{name: version(name) for name in _LIBRARIES}}
        summary = {
            "format": FORMAT,
            "command": self.command,
            **summary,
            "experiment": self.settings,
            "inputs": self.inputs,
            "versions": versions,
        }
        with replacing(self.folder / "summary.json") as partial:
            partial.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n", encoding="utf-8")
        for name, table in tables.items():
            table.meta["format"] = FORMAT
            write_table(table, self.folder / name)
        page.write(self.folder / "report.html")
        return summary
