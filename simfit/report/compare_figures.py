"""The figures that set two samples side by side."""

from typing import NamedTuple

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from ..density.kde import KernelDensity
from ..morphology.columns import COLUMNS
from .style import BLUE, INK, ORANGE, contours, label, literal, panels, with_legend

_COLOURS = BLUE, ORANGE
_BINS = 24


class PairedSamples(NamedTuple):
    """Arrays with a row for each galaxy of both samples. Each sample's ``weights`` sum to 1."""

    names: list[str]
    in_second: NDArray
    weights: NDArray
    statistics: NDArray
    covariates: NDArray
    points: NDArray

    def each_weights(self) -> list[NDArray]:
        return [self.weights * (self.in_second == k) for k in (0, 1)]


def _label(name: str) -> str:
    """A user's own name for a column is never read as mathematics."""
    return label(name) if name in COLUMNS else literal(name)


def histograms(samples: PairedSamples, rows: NDArray, described: Table) -> Figure:
    """Columns that were tested show their p-value, and the others how they were before any weighting."""
    figure, all_axes = panels(len(described), 4, (2.5, 2.3) if len(described) > 2 else (4.2, 3.0))
    for axes, column, row in zip(all_axes, rows.T, described, strict=True):
        known, tested = np.isfinite(column), "p_value" in row.colnames
        shown = column[known & ((samples.weights > 0) | (not tested))]
        edges = np.histogram_bin_edges(np.quantile(shown if shown.size else [0], [0.005, 0.99]), _BINS)
        values, tallest = np.clip(column[known], edges[0], edges[-1]), 0.0
        for k, (weights, colour) in enumerate(zip(samples.each_weights(), _COLOURS, strict=True)):
            shares = np.histogram(values, edges, weights=weights[known])[0]
            axes.stairs(shares, edges, color=colour, lw=1.4, label=f" {literal(samples.names[k])}")
            tallest = max(tallest, shares.max())
            if not tested:
                plain = np.histogram(values[samples.in_second[known] == k], edges)[0]
                axes.stairs(plain / plain.sum(), edges, color=colour, ls=":")
        if tested:
            colour = ORANGE if row["p_value"] <= 0.05 else INK
            axes.set_title(f"p = {row['p_value']:.2g}", size=9, loc="right", color=colour)
        if tallest > 0.45:  # an atom, such as M = 0, would flatten the rest
            axes.set_yscale("symlog", linthresh=0.01)
        axes.set(xlabel=_label(row["name"]), ylim=(0, None))
    figure.supylabel("Share of galaxies", size=10)
    return with_legend(figure)


def densities(samples: PairedSamples, names: list[str]) -> Figure:
    """Contours on the first two components, with each statistic's rank correlation with those as an arrow."""
    if len(names) < 2:
        raise ValueError("one statistic has no plane to draw in; plot its histogram")
    used = samples.weights > 0
    points = samples.points[used, :2] / (samples.points[used, :2].std(axis=0) + 1e-9)
    fewer = min(1 / np.sum(weights**2) for weights in samples.each_weights())
    kde = KernelDensity.for_figure(points, fewer)
    figure, (axes,) = panels(1, 1, (6.5, 5.2))
    x, y = kde.nodes.T
    for weights, name, colour in zip(samples.each_weights(), samples.names, _COLOURS, strict=True):
        contours(axes, x, y, kde(points, weights[used]), f" {literal(name)}", colour)
    for name, column in zip(names, samples.statistics[used].T, strict=True):
        ranks = stats.rankdata(np.nan_to_num(column, nan=-np.inf))
        if ranks.std() > 0:
            tip = 2.2 * (ranks - ranks.mean()) @ points / (len(ranks) * ranks.std())
            arrow = {"arrowstyle": "<-", "color": "0.5", "lw": 0.8}
            axes.annotate(_label(name), (0, 0), tuple(tip), arrowprops=arrow, size=8, ha="center", color=INK)
    axes.set(xlabel="Component 1", ylabel="Component 2")
    return with_legend(figure)
