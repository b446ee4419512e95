"""The figures of a fit, each drawn from the table that is saved beside the report."""

from collections.abc import Mapping

import corner
import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .style import BLUE, INK, ORANGE, Plot, contours, groups, label, panels, with_legend


def corner_plot(draws: Mapping[str, NDArray], truth: Mapping[str, float]) -> Figure:
    if len(draws) == 1:  # corner cannot mark the truth on a lone panel
        (name,), (figure, (axes,)) = draws, panels(1, 1, (4.5, 3.0))
        axes.hist(draws[name], 40, density=True, color=BLUE, histtype="step")
        axes.axvline(truth.get(name, np.nan), color=ORANGE)
        axes.set(xlabel=label(name), ylabel="Posterior density")
        return figure
    side = 1.2 + 1.5 * len(draws)
    return corner.corner(
        np.column_stack(list(draws.values())),
        fig=Plot(figsize=(side, side)),
        labels=[label(name) for name in draws],
        truths=[truth.get(name) for name in draws],
        truth_color=ORANGE,
        color=BLUE,
        levels=(0.68, 0.95),
        smooth=1.0,
        max_n_ticks=4,
        labelpad=0.06,
        plot_datapoints=False,
        plot_density=False,
        fill_contours=True,
        quiet=True,
    )


def evolution_plot(curve: Table) -> Figure:
    figure, (axes,) = panels(1, 1, (6.5, 3.8))
    z = curve["redshift"]
    axes.fill_between(z, curve["lo95"], curve["hi95"], color=BLUE, alpha=0.15, lw=0, label="95% interval")
    axes.fill_between(z, curve["lo68"], curve["hi68"], color=BLUE, alpha=0.35, lw=0, label="68% interval")
    axes.plot(z, curve["median"], color=BLUE, label="Median")
    if "truth" in curve.colnames:
        axes.plot(z, curve["truth"], "--", color=ORANGE, label="Truth")
    axes.set(xlabel="Redshift $z$", ylabel="Merger fraction $f(z)$", xlim=(z[0], z[-1]), ylim=(0, None))
    return with_legend(figure)


def density_plot(densities: Table) -> Figure:
    slices = groups(densities, "slice")
    figure, all_axes = panels(len(slices), 4, (2.5, 2.9) if len(slices) > 2 else (4.2, 3.8))
    for axes, (name, rows) in zip(all_axes, slices.items(), strict=True):
        for column, colour, line in (("fitted", BLUE, "-"), ("observed", INK, "--")):
            contours(axes, rows["x"], rows["y"], rows[column], label(column), colour, line)
        axes.set_title(name, size=10)
        axes.set_xlabel(densities["x"].description)
    all_axes[0].set_ylabel(densities["y"].description)
    return with_legend(figure)


def statistics_plot(histograms: Table, p_values: Mapping[str, float]) -> Figure:
    figure, all_axes = panels(len(p_values), 4, (2.5, 2.2))
    for axes, (name, rows) in zip(all_axes, groups(histograms, "statistic").items(), strict=True):
        p_value, edges = p_values[name], np.append(rows["low"], rows["high"][-1])
        axes.stairs(
            rows["hi95"],
            edges,
            baseline=rows["lo95"],
            fill=True,
            color=BLUE,
            alpha=0.25,
            label="Predicted, 95%",
        )
        axes.stairs(rows["predicted"], edges, baseline=None, color=BLUE)
        axes.plot(
            0.5 * (rows["low"] + rows["high"]), rows["observed"], "o", ms=3, color=INK, label="Observed"
        )
        axes.set_title(f"p = {p_value:.2g}", size=9, loc="right", color=ORANGE if p_value < 0.01 else INK)
        axes.set_xlabel(label(name))
        if rows["hi95"].max() > 0.45 * rows["predicted"].sum():
            axes.set_yscale("symlog", linthresh=3)
        axes.set_ylim(0, None)
    figure.supylabel("Galaxies", size=10)
    return with_legend(figure)
