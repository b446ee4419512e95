"""The figures of a calibration, drawn from its table of fits."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from .style import BLUE, INK, ORANGE, label, panels, with_legend

_STYLES = {"smc": {"color": BLUE, "label": "ABC-SMC"}, "emcee": {"color": ORANGE, "label": "emcee"}}
_BINS = 10


def _by_sampler(fits: Table, name: str) -> Iterator[tuple[Table, dict]]:
    for sampler, style in _STYLES.items():
        if len(rows := fits[(fits["parameter"] == name) & (fits["sampler"] == sampler)]):
            yield rows, style


def _panels(names: Sequence[str]) -> tuple[Figure, list[Axes]]:
    return panels(len(names), 4, (3.1, 3.0) if len(names) < 4 else (2.4, 2.1))


def _flat_histogram(axes: Axes, values: NDArray, **style: Any) -> None:
    if not axes.patches:
        axes.axhspan(*stats.binom.interval(0.95, len(values), 1 / _BINS), color="0.9", lw=0)
    axes.stairs(*np.histogram(values, _BINS, (0, 1)), lw=1.5, baseline=None, **style)
    axes.set(xlim=(0, 1), ylim=(0, 1.05 * axes.dataLim.y1))


def rank_plot(fits: Table, names: Sequence[str]) -> Figure:
    figure, all_axes = _panels(names)
    for axes, name in zip(all_axes, names, strict=True):
        for rows, style in _by_sampler(fits, name):
            _flat_histogram(axes, rows["rank"], **style)
        axes.set_title(label(name), size=10)
    figure.supxlabel("Rank of the truth", size=10)
    figure.supylabel("Surveys", size=10)
    return with_legend(figure)


def coverage_plot(fits: Table, names: Sequence[str]) -> Figure:
    figure, all_axes = _panels(names)
    levels = np.linspace(0, 1, 101)
    for axes, name in zip(all_axes, names, strict=True):
        for rows, style in _by_sampler(fits, name):
            axes.plot(
                levels, np.mean(np.abs(2 * np.asarray(rows["rank"]) - 1) <= levels[:, None], axis=1), **style
            )
        band = 2 * np.sqrt(levels * (1 - levels) / len(rows))
        axes.fill_between(levels, levels - band, levels + band, color="0.9", lw=0, label="Chance, 95%")
        axes.set(xlabel="Interval's stated level", xlim=(0, 1), ylim=(0, 1))
        axes.set_title(label(name), size=10)
    all_axes[0].set_ylabel("Share that hold the truth")
    return with_legend(figure)


def recovery_plot(fits: Table, names: Sequence[str]) -> Figure:
    figure, all_axes = _panels(names)
    for axes, name in zip(all_axes, names, strict=True):
        for rows, style in _by_sampler(fits, name):
            axes.plot(rows["truth"], rows["median"] - rows["truth"], ".", ms=4, alpha=0.7, **style)
        axes.axhline(0, color=INK, lw=0.8)
        axes.set_xlabel(f"{label(name)}, true")
    all_axes[0].set_ylabel("Fitted median less the truth")
    return with_legend(figure)


def p_value_plot(p_values: NDArray) -> Figure:
    figure, (axes,) = panels(1, 1, (4.5, 2.8))
    _flat_histogram(axes, p_values, color=BLUE)
    axes.set(xlabel="p-value", ylabel="Surveys")
    return figure
