"""The figures of bias studies and trends, each drawn from the table that is saved beside the report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from .style import BLUE, GREEN, INK, ORANGE, groups, label, literal, panels, with_legend

_AXES = {"sn_median": "S/N", "size_arcsec": "Size (arcsec)", "ellipticity": "Ellipticity $1 - b/a$"}
_ORDERS = {"redshift": "Redshift $z$", "fwhm": "FWHM (arcsec)", "depth": r"Depth (AB, 5$\sigma$)"}
_METHODS = {
    "gini_m20": (ORANGE, "s"),
    "asymmetry": ("#cc79a7", "^"),
    "classifier": (GREEN, "D"),
    "fit": (BLUE, "o"),
}


def _styles(table: Table) -> dict[str, dict[str, Any]]:
    """A colour and a label for each condition."""
    names = list(dict.fromkeys(table["condition"]))
    colours = colormaps["viridis"](np.linspace(0.0, 0.82, len(names))[::-1])
    return {
        name: {"color": colour, "label": f" {literal(name)}"}
        for name, colour in zip(names, colours, strict=True)
    }


def _place_conditions(axes: Axes, conditions: Table) -> dict[str, float]:
    """Lay the conditions along the one quantity that tells them all apart, or else side by side."""
    for key, words in _ORDERS.items():
        values = np.asarray(conditions[key])
        if np.diff(np.sort(values)).min() > (0.05 if key == "depth" else 0):
            axes.set_xlabel(words)
            axes.xaxis.set_inverted(key == "depth")
            return dict(zip(conditions["condition"], values, strict=True))
        if np.ptp(values) > 0.05 * values.mean():
            break
    names = [literal(name) for name in conditions["condition"]]
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right", size=8)
    return {name: i for i, name in enumerate(conditions["condition"])}


def change_plot(bins: Table, galaxies: Table, against: str, tolerances: Mapping[str, float]) -> Figure:
    statistics, styles = groups(bins, "statistic"), _styles(bins)
    last = galaxies[galaxies["condition"] == list(styles)[-1]]
    figure, all_axes = panels(len(statistics), 4, (2.5, 2.4) if len(statistics) > 2 else (4.2, 3.4))
    for axes, (name, rows) in zip(all_axes, statistics.items(), strict=True):
        axes.axhspan(-tolerances[name], tolerances[name], color=BLUE, alpha=0.12, lw=0)
        axes.axhline(0, color=INK, lw=0.5)
        axes.plot(last[against], last[f"{name}_change"], ".", ms=1.5, color="0.65", mew=0, zorder=0)
        for condition, its in groups(rows, "condition").items():
            axes.errorbar(
                its["median"], its["mean"], its["error"], marker="o", ms=3, lw=1.2, **styles[condition]
            )
        low, high = (rows["mean"] - rows["error"]).min(), (rows["mean"] + rows["error"]).max()
        margin = 1.5 * tolerances[name] + 0.25 * (high - low)
        axes.set_ylim(min(low, 0) - margin, max(high, 0) + margin)
        axes.set_title(label(name), size=10)
        if against != "ellipticity" and rows["median"].min() > 0:
            axes.set(xscale="log", xlim=(0.5 * rows["median"].min(), 2 * rows["median"].max()))
            axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
            axes.xaxis.set_major_formatter("{x:g}")
    figure.supxlabel(_AXES[against], size=10)
    figure.supylabel("Change", size=10)
    return with_legend(figure)


def loss_plot(losses: Table) -> Figure:
    figure, all_axes = panels(2, 2, (4.2, 3.0))
    styles = _styles(losses)
    for axes, key in zip(all_axes, ("lost", "flagged"), strict=True):
        for condition, rows in groups(losses, "condition").items():
            axes.plot(rows["magnitude"], rows[key], marker="o", ms=3, clip_on=False, **styles[condition])
        axes.set(
            xlabel="Magnitude as selected (AB)",
            ylabel=label(key),
            ylim=(0, 1.1 * max(losses[key].max(), 0.05)),
        )
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return with_legend(figure)


def fraction_plot(fractions: Table, conditions: Table, methods: Mapping[str, str]) -> Figure:
    figure, (axes,) = panels(1, 1, (7.0, 4.0))
    places = _place_conditions(axes, conditions)
    step = 0.01 * np.ptp(list(places.values()))
    for i, (method, rows) in enumerate(groups(fractions, "method").items()):
        rows = rows[np.argsort([places[name] for name in rows["condition"]])]
        x, y = np.array([places[name] for name in rows["condition"]]), rows["fraction"]
        if method == "truth":
            axes.plot(x, y, "--", color=INK, label="Truth", zorder=3)
            continue
        errors, (colour, marker) = np.maximum([y - rows["lo68"], rows["hi68"] - y], 0), _METHODS[method]
        axes.errorbar(
            x + step * (i - 2.5), y, errors, color=colour, marker=marker, ms=4, lw=1.2, label=methods[method]
        )
    axes.set(ylabel="Merger fraction", ylim=(0, None))
    return with_legend(figure)


def correction_plot(biases: Table, conditions: Table) -> Figure:
    statistics = groups(biases, "statistic")
    figure, all_axes = panels(len(statistics), 4, (2.5, 2.4) if len(statistics) > 2 else (4.2, 3.4))
    for axes, (name, rows) in zip(all_axes, statistics.items(), strict=True):
        places = _place_conditions(axes, conditions)
        x = np.array([places[condition] for condition in rows["condition"]])
        for when, colour, words in (("before", ORANGE, "As measured"), ("after", BLUE, "Corrected")):
            axes.plot(
                np.sort(x), rows[f"binned_{when}"][np.argsort(x)], "o-", ms=3, color=colour, label=words
            )
        axes.set_title(label(name), size=10)
        axes.set_ylim(0, None)
    figure.supylabel("Size of the median change", size=10)
    return with_legend(figure)


def trend_plot(bins: Table, slopes: Mapping[str, tuple[str | None, float, float, str]]) -> Figure:
    """Each column has the statistic that it is, its line's intercept and slope, and a caption."""
    figure, all_axes = panels(
        len(slopes), 3 if len(slopes) != 4 else 2, (3.3, 2.7) if len(slopes) > 2 else (4.6, 3.5)
    )
    for axes, (name, rows) in zip(all_axes, groups(bins, "column").items(), strict=True):
        z, (statistic, intercept, slope, caption) = rows["redshift"], slopes[name]
        widths = np.maximum([z - rows["low"], rows["high"] - z], 0)
        axes.errorbar(z, rows["mean"], xerr=widths, fmt="none", color=BLUE, lw=0.5, alpha=0.6)
        axes.errorbar(z, rows["mean"], rows["error"], fmt="o", ms=4, color=BLUE)
        axes.plot(z, intercept + slope * z, "--", color=ORANGE, lw=1.2)
        axes.set_title(caption, size=9, loc="right")
        axes.set(xlabel="Redshift $z$", ylabel=label(statistic) if statistic else literal(name))
    return figure
