"""A report as plain data, and its self-contained HTML."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from .. import __version__
from ..io.files import replacing
from .style import as_png
from .text import aligned


@dataclass(frozen=True)
class Section:
    """``rows`` is a table whose first row is its header. The command line shows those that are ``printed``."""

    heading: str
    text: str
    figures: Sequence[Figure] = ()
    rows: Sequence[Sequence[str]] = ()
    printed: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    sections: list[Section]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def as_text(self) -> str:
        """The main tables and the notes, for a terminal."""
        tables = (aligned(section.rows) for section in self.sections if section.printed and section.rows)
        return "\n".join([*tables, *self.notes])

    def write(self, path: Path) -> None:
        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        html = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
            page=self, embed=_embed, version=__version__
        )
        with replacing(path) as partial:
            partial.write_text(html, encoding="utf-8")


def _embed(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(as_png(figure)).decode()
