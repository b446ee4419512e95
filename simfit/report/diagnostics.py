"""One galaxy's figure: what each statistic was measured on."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Ellipse
from numpy.typing import NDArray
from skimage.measure import label

from .style import BLUE, GREEN, ORANGE, panels, show_stamp


def diagnostic_figure(
    name: str, row: np.void, maps: dict[str, NDArray], segment: NDArray, flags: str
) -> Figure:
    """``row`` has positions in the frame of ``maps``, the planes that the engine drew."""
    figure, (outlines, apertures, residual, groups, basins) = panels(5, 5, (2.3, 3.3))
    for axes in (outlines, apertures, groups, basins):
        show_stamp(axes, maps["image"], row["sky_sigma"])

    shapes = {"Segment": (segment, BLUE), "Gini": (np.isfinite(maps["gini_footprint"]), ORANGE)}
    if not np.array_equal(
        footprint := np.isfinite(maps["mid_footprint"]), segment & np.isfinite(maps["image"])
    ):
        shapes["M, I, D"] = footprint, GREEN
    for title, (inside, colour) in shapes.items():
        if inside.any() and not inside.all():
            outlines.contour(inside, [0.5], colors=colour, linewidths=1)
            outlines.plot([], [], color=colour, label=title)
    outlines.set_title(f"Footprints\n$G$ = {row['gini']:.3f}, $M_{{20}}$ = {row['m20']:.2f}", size=9)

    centre, rp = (row["xc_asymmetry"], row["yc_asymmetry"]), row["rpetro_circ"]
    circles = {
        "$r_{20}$": (row["r20"], GREEN, ":"),
        "$r_{80}$": (row["r80"], GREEN, "--"),
        "1.5 $r_p$": (1.5 * rp, BLUE, "-"),
    }
    for title, (radius, colour, line) in circles.items():
        if math.isfinite(radius):
            apertures.add_patch(Circle(centre, radius, fill=False, color=colour, ls=line, label=title))
    if math.isfinite(width := 2 * row["rpetro_ellip"]):
        angle = math.degrees(row["orientation_asymmetry"])
        height = width / row["elongation_asymmetry"]
        apertures.add_patch(
            Ellipse(centre, width, height, angle=angle, fill=False, color=ORANGE, label="Petrosian")
        )
    apertures.set_title(f"Apertures\n$C$ = {row['concentration']:.2f}, $S$ = {row['smoothness']:.3f}", size=9)

    y, x = np.indices(segment.shape)
    gaps = np.where(np.hypot(x - centre[0], y - centre[1]) <= 1.5 * rp, maps["residual"], np.nan)
    limit = np.nanpercentile(np.abs(gaps), 99) if np.isfinite(gaps).any() else 1.0
    residual.imshow(gaps, cmap="RdBu_r", origin="lower", vmin=-limit, vmax=limit, interpolation="nearest")
    residual.set(xticks=[], yticks=[])
    residual.set_title(f"Image less its half turn\n$A$ = {row['asymmetry']:.3f}", size=9)

    pieces = label(np.isfinite(maps["multimode_groups"]))
    _paint(groups, pieces, np.ones(pieces.shape))
    groups.set_title(f"Groups at M's threshold\n$M$ = {row['multimode_area']:.3g}", size=9)
    _paint(basins, np.nan_to_num(maps["basins"]).astype(int), np.nan_to_num(maps["image"]))
    basins.plot(row["xc_centroid"], row["yc_centroid"], "+", color="white", ms=7)
    basins.set_title(
        f"Basins, and the centroid\n$I$ = {row['intensity']:.3f}, $D$ = {row['deviation']:.3f}", size=9
    )

    ny, nx = segment.shape
    rows, columns = np.nonzero(segment)
    half = np.nanmax([0.6 * np.ptp(rows), 0.6 * np.ptp(columns), 1.7 * rp, 12])
    x0, y0 = 0.5 * (columns.min() + columns.max()), 0.5 * (rows.min() + rows.max())
    for axes in figure.axes:
        axes.set(
            xlim=(max(x0 - half, -0.5), min(x0 + half, nx - 0.5)),
            ylim=(max(y0 - half, -0.5), min(y0 + half, ny - 0.5)),
        )
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, fontsize=7.5, frameon=False)
    figure.suptitle(f"{name}{f'  ({flags})' if flags else ''}", size=10, parse_math=False)
    return figure


def _paint(axes: Axes, labels: NDArray, weights: NDArray) -> None:
    """Tint the heaviest group blue, the next orange and the rest green."""
    totals = np.bincount(labels.ravel(), weights.ravel())
    totals[0] = -np.inf
    ranks = np.argsort(np.argsort(-totals))[labels]
    tints, colours = np.where(labels > 0, ranks, np.nan), ListedColormap([BLUE, ORANGE, GREEN])
    axes.imshow(tints, colours, vmin=-0.5, vmax=2.5, alpha=0.6, origin="lower", interpolation="nearest")
