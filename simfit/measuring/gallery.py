"""The pictures that `simfit measure` makes: a figure per galaxy, and a report on the sample."""

import heapq
import itertools
import math
import textwrap
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from ..io.files import check_folder, check_replaceable, replacing
from ..morphology.columns import COLUMNS, flag_names
from ..morphology.engine import Settings, empty_rows, measure_source, shift_rows, window
from ..report.diagnostics import diagnostic_figure
from ..report.page import Page, Section
from ..report.style import BLUE, INK, label, panels, sheet
from ..survey.sources import Source

_STAMPS, _FIGURES, _POINTS = 48, 4, 20_000
_CAPTION = 18  # characters that fit across a stamp
_PLANES = (
    ("m20", "gini"),
    ("asymmetry", "concentration"),
    ("smoothness", "asymmetry"),
    ("multimode_area", "intensity"),
    ("multimode_area", "deviation"),
    ("intensity", "deviation"),
)


def check_figures(folder: Path, ids: list[str], overwrite: bool) -> None:
    """Refuse a folder in which the figures of these files' sources cannot be written, or would replace others."""
    check_folder(folder)
    names = {(folder / name).as_posix() for name in ids}
    there = (path for place in {Path(name).parent for name in names} for path in place.glob("*-[0-9]*.png"))
    check_replaceable((path for path in there if path.as_posix().rpartition("-")[0] in names), (), overwrite)


class Gallery:
    """Watches sources as they are measured. It keeps the brightest, and draws each one if given a folder."""

    def __init__(self, settings: Settings, folder: Path | None) -> None:
        self._settings, self._folder = replace(settings, columns=tuple(COLUMNS)), folder
        self._brightest: list[tuple[float, str, int, Source, np.void]] = []
        self._lock, self._seen = threading.Lock(), itertools.count()

    def __call__(self, file: str, source: Source, row: np.void, number: int) -> None:
        if not source.label:
            return
        name = f"{file}-{number}"
        with self._lock:  # Matplotlib is not thread-safe
            if self._folder:
                with replacing(self._folder / f"{name}.png") as partial:
                    self._figure(name, source).savefig(partial, dpi=110, metadata={"Software": "simfit"})
            if math.isfinite(row["flux"]) and (
                len(self._brightest) < _STAMPS or row["flux"] > self._brightest[0][0]
            ):
                add = heapq.heappush if len(self._brightest) < _STAMPS else heapq.heappushpop
                add(self._brightest, (row["flux"], name, next(self._seen), _detach(source), row.copy()))

    def _figure(self, name: str, source: Source) -> Figure:
        row = empty_rows(1)
        (y0, y1, x0, x1), maps = measure_source(*source[:3], self._settings, row, with_maps=True)
        shift_rows(row, -x0, -y0)
        segment = source.planes.segmap[y0:y1, x0:x1] == source.label
        return diagnostic_figure(name, row[0], maps, segment, flag_names(row["flag"][0]))

    def page(self, table: Table, title: str) -> Page:
        flags = Counter(name for names in table["flags"] for name in names.split("|") if name)
        rows = [["Flag", "Sources"], *([name, f"{n:,}"] for name, n in flags.most_common())]
        sections = [
            Section(
                "Flags",
                "A source may have several." if flags else "No source is flagged.",
                rows=rows if flags else (),
            )
        ]
        if planes := [plane for plane in _PLANES if set(plane) <= set(table.colnames)]:
            text = (
                "Grey points are cut by an edge, padding or a mask. Dashed lines are the usual merger cuts."
            )
            sections.append(Section("The sample", text, [_planes_figure(table, planes)]))
        if kept := sorted(self._brightest, reverse=True):
            images = [np.asarray(source.planes.image[_view(source)]) for *_, source, _ in kept]
            captions = [
                "\n".join(textwrap.wrap(name, _CAPTION, break_on_hyphens=False))
                + "\n"
                + "  ".join(
                    f"{letter} {row[column]:.2f}"
                    for letter, column in (("A", "asymmetry"), ("I", "intensity"))
                    if math.isfinite(row[column])
                )
                for _, name, _, _, row in kept
            ]
            figures = [self._figure(name, source) for _, name, _, source, _ in kept[:_FIGURES]]
            sections.append(
                Section(
                    "Gallery",
                    f"The {len(kept)} brightest sources, named by file and label.",
                    [sheet(images, captions)],
                )
            )
            sections.append(
                Section("How they were measured", "--diagnostics draws this for every source.", figures)
            )
        return Page(
            f"Morphology: {title}",
            sections,
            [f"{len(table):,} sources, of which {np.sum(table['flag'] == 0):,} have no flag."],
        )


def _view(source: Source) -> tuple[slice, slice]:
    y0, y1, x0, x1 = source.bounds
    y0, y1, x0, x1 = window(source.bounds, source.planes.image.shape, 0.6 * max(y1 - y0, x1 - x0, 30))[0]
    return np.s_[y0:y1, x0:x1]


def _detach(source: Source) -> Source:
    """A copy of the pixels around a source, so that keeping it does not keep its whole tile."""
    shape = source.planes.image.shape
    y0, y1, x0, x1 = window(source.bounds, shape, 2 * window(source.bounds, shape)[1])[0]
    planes = source.planes[y0:y1, x0:x1]
    copies = planes._make(None if plane is None else np.array(plane) for plane in planes)
    top, bottom, left, right = source.bounds
    return Source(copies, source.label, (top - y0, bottom - y0, left - x0, right - x0))


def _planes_figure(table: Table, planes: list[tuple[str, str]]) -> Figure:
    table = table[:: math.ceil(len(table) / _POINTS)]
    doubtful = ~np.isin(table["flags"], ("", "unresolved"))
    figure, all_axes = panels(len(planes), 3, (3.3, 3.0))
    for axes, (x, y) in zip(all_axes, planes, strict=True):
        size = 12 if len(table) < 1000 else 2
        for rows, colour in ((table[doubtful], "0.7"), (table[~doubtful], BLUE)):
            axes.scatter(rows[x], rows[y], s=size, color=colour, linewidths=0, alpha=0.8)
        axes.set(xlabel=label(x), ylabel=label(y))
        if x == "multimode_area":
            axes.set_xscale("symlog", linthresh=0.01)
            axes.set_xlim(left=-0.003)
        elif x == "m20":
            axes.plot([-3, 0], [0.14 * 3 + 0.33, 0.33], "--", color=INK, lw=1)  # Lotz et al. 2008
            axes.invert_xaxis()
        elif x == "asymmetry":
            axes.axvline(0.35, ls="--", color=INK, lw=1)  # Conselice 2003
    return figure
