"""What every figure shares: colours, labels, and how a stamp is shown."""

import io
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError

_MOST_SHOWN = 200
_LETTERS_PER_INCH = 12
BLUE, ORANGE, GREEN, INK = "#0072b2", "#d55e00", "#009e73", "#1c2430"

_LABELS = {
    "multimode_area": "Multimode $M$ (px)",
    "intensity": "Intensity $I$",
    "deviation": "Deviation $D$",
    "concentration": "Concentration $C$",
    "asymmetry": "Asymmetry $A$",
    "smoothness": "Smoothness $S$",
    "gini": "Gini $G$",
    "m20": "$M_{20}$",
    "rpetro_circ": "Petrosian radius (px)",
    "peak_separation": "Peak separation (px)",
    "r50": "Half-light radius (px)",
    "size": "Footprint radius (px)",
    "sn_per_pixel": "S/N per pixel",
}


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return as_png(self)


def as_png(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
    return png.getvalue()


def label(name: str) -> str:
    """An axis label for a column or parameter."""
    if name not in _LABELS and (symbol := re.fullmatch(r"([a-zA-Z])_?(\d*)", name)):
        return f"${symbol[1]}_{{{symbol[2]}}}$" if symbol[2] else f"${symbol[1]}$"
    return _LABELS.get(name, name.replace("_", " ").capitalize())


def panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """A figure with ``count`` panels of ``size`` inches, in rows of ``columns``."""
    columns = max(min(count, columns), 1)
    rows = math.ceil(count / columns)
    figure = Plot(figsize=(columns * size[0], rows * size[1]), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def literal(text: str) -> str:
    """A user's text, which is never read as mathematics."""
    return str(text).replace("$", r"\$")


def groups(table: Table, column: str) -> dict[Any, Table]:
    """The rows for each value of a column, in their first order."""
    return {key: table[table[column] == key] for key in dict.fromkeys(table[column].tolist())}


def with_legend(figure: Figure) -> Figure:
    """Put above the panels a key to all that is labelled in them, in as many columns as fit."""
    keys = {
        text: key for axes in figure.axes for key, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = max(int(_LETTERS_PER_INCH * figure.get_figwidth() / (max(map(len, keys), default=0) + 6)), 1)
    figure.legend(list(keys.values()), list(keys), frameon=False, loc="outside upper center", ncols=columns)
    return figure


def contours(
    axes: Axes, x: NDArray, y: NDArray, mass: NDArray, name: str, colour: str, line: str = "-"
) -> None:
    """Draw those that hold 95%, 80% and 40% of the masses on a grid of nodes at (x, y)."""
    ranked, (x, y) = np.sort(mass)[::-1], map(np.unique, (x, y))
    levels = np.unique(ranked[np.searchsorted(np.cumsum(ranked), np.array([0.95, 0.8, 0.4]) * ranked.sum())])
    axes.contour(
        x, y, np.reshape(mass, (len(x), -1)).T, levels, colors=colour, linestyles=line, linewidths=1.1
    )
    axes.plot([], [], line, color=colour, label=name)


def show_stamp(axes: Axes, image: NDArray, noise: float | None = None) -> None:
    """Draw pixels on an arcsinh stretch that starts at the noise."""
    pixels = np.nan_to_num(np.asarray(image, float), posinf=0.0, neginf=0.0)
    low, floor, top = np.percentile(pixels, [5, 25, 99.95])
    scale = 3 * noise if noise and math.isfinite(noise) else 3 * (floor - low)
    scale = max(scale, 1e-3 * (top - floor), 1e-300)
    stretched = np.arcsinh((pixels - floor) / scale)
    most = max(math.asinh((top - floor) / scale), 1.5)
    axes.imshow(stretched, cmap="gray_r", origin="lower", vmin=-0.4, vmax=most, interpolation="nearest")
    axes.set(xticks=[], yticks=[])


def caption(axes: Axes, text: str) -> None:
    """Write on a stamp. The text may be a user's, so it is never read as mathematics."""
    box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1}
    style: dict[str, Any] = {"va": "top", "size": 7, "color": INK, "bbox": box, "clip_on": True}
    axes.text(0.03, 0.97, text, transform=axes.transAxes, parse_math=False, **style)


def evenly(ranked: NDArray, count: int) -> NDArray:
    """``count`` entries, spread from the first to the last."""
    return ranked[((np.arange(count) + 0.5) / max(count, 1) * len(ranked)).astype(int)]


def sheet(images: Sequence[NDArray], captions: Sequence[str], columns: int = 8) -> Figure:
    """Stamps in a grid."""
    rows = math.ceil(len(images) / columns)
    figure = Plot(figsize=(1.2 * columns, 1.2 * rows))
    for i, (image, text) in enumerate(zip(images, captions, strict=True)):
        left, bottom = i % columns + 0.02, rows - 1 - i // columns + 0.02
        axes = figure.add_axes((left / columns, bottom / rows, 0.96 / columns, 0.96 / rows))
        show_stamp(axes, image)
        caption(axes, text)
    return figure


def show(*images: ArrayLike, titles: Sequence[str] = ()) -> Figure:
    """Draw images side by side, each on an arcsinh stretch that starts at its noise.

    Parameters
    ----------
    *images
        Each of shape (ny, nx), or a stack of shape (n, ny, nx).
    titles
        One for each image.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook shows it; elsewhere, call its ``savefig``.

    Examples
    --------
    >>> len(show(stamps[0], stamps[1], titles=["First", "Second"]).axes)
    2
    """
    planes = [plane for image in map(np.asarray, images) for plane in (image if image.ndim == 3 else [image])]
    if not 0 < len(planes) <= _MOST_SHOWN or any(plane.ndim != 2 for plane in planes):
        raise InputError(f"show takes 1 to {_MOST_SHOWN} images, each with two axes")
    figure, all_axes = panels(
        len(planes), 4 if len(planes) <= 8 else 8, (2.6, 2.7) if len(planes) <= 8 else (1.3, 1.4)
    )
    for axes, plane in zip(all_axes, planes, strict=True):
        show_stamp(axes, plane)
    for axes, title in zip(all_axes, titles, strict=False):
        axes.set_title(title, size=10, parse_math=False)
    return figure
