"""The figures of the labelled route, each drawn from the table that is saved beside the report."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter
from statsmodels.stats.proportion import proportion_confint

from .style import BLUE, GREEN, INK, ORANGE, groups, label, literal, panels, with_legend

_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", INK)
_GREY = "#8a939e"
_SHOWN = 15


def words(text: str) -> str:
    """A user's name for something as a figure's text, which is never read as mathematics."""
    return literal(text).replace("_", " ")


def _series(table: Table, column: str) -> Iterator[tuple[float, Table, dict[str, Any]]]:
    """For each value of a column: an offset that keeps its points apart, its rows, and its style."""
    parts = groups(table, column).items()
    styles = zip(itertools.cycle(_COLOURS), itertools.cycle("os^Dv"))
    for i, ((key, rows), (colour, marker)) in enumerate(zip(parts, styles, strict=False)):
        yield (
            (i - 0.5 * (len(parts) - 1)) / len(parts),
            rows,
            {"color": colour, "marker": marker, "label": words(key)},
        )


def _count_axis(axes: Axes, counts: list[int], name: str) -> None:
    axes.set(xscale="log", xlabel=name)
    ticks = [counts[0]]
    for count in counts[1:]:  # as many as have room
        ticks += [count] * bool(np.log(count / ticks[-1]) > 0.06 * np.log(counts[-1] / counts[0]))
    axes.set_xticks(ticks)
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.tick_params(axis="x", which="minor", bottom=False)


def _task_panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = 3 if count in (3, 5, 6, 9) else 4
    return panels(count, columns, (9.2 / columns, 2.6) if count > 2 else (4.2, 3.4))


def risk_plot(performance: Table, titles: Mapping[str, str]) -> Figure:
    parts = groups(performance, "comparison").items()
    figure, all_axes = panels(len(parts), 2, (4.6, 2.7))
    for axes, (name, group) in zip(all_axes, parts, strict=True):
        variants = list(dict.fromkeys(group["variant"]))
        for offset, rows, style in _series(group, "question"):
            places = [variants.index(variant) + 0.5 * offset for variant in rows["variant"]]
            axes.errorbar(rows["risk"], places, xerr=rows["risk_sd"], ls="", ms=4, lw=1.2, **style)
        axes.set_yticks(range(len(variants)), list(map(words, variants)))
        axes.set(xlabel="Risk", ylim=(len(variants) - 0.5, -0.5))
        axes.set_title(titles[name], size=10)
        if axes is not all_axes[0]:
            axes.sharex(all_axes[0])
    all_axes[0].autoscale(axis="x")
    return with_legend(figure)


def importance_plot(importances: Table) -> Figure:
    names = list(
        dict.fromkeys(importances["statistic"][np.argsort(-importances["importance"], kind="stable")])
    )[:_SHOWN]
    figure, (axes,) = panels(1, 1, (6.5, 1.3 + 0.28 * len(names)))
    for offset, rows, style in _series(importances[np.isin(importances["statistic"], names)], "question"):
        places = [names.index(name) + 0.5 * offset for name in rows["statistic"]]
        axes.errorbar(rows["importance"], places, xerr=rows["sd"], ls="", ms=4, lw=1.2, **style)
    axes.set_yticks(range(len(names)), [label(literal(name).replace("__", ", ")) for name in names])
    axes.set(xlabel="Relative importance", xlim=(0, None), ylim=(len(names) - 0.5, -0.5))
    return with_legend(figure)


def _reliability(axes: Axes, rows: Table, style: Mapping[str, Any]) -> None:
    axes.plot([0, 1], [0, 1], color=_GREY, lw=0.8, zorder=0)
    ends = proportion_confint(rows["share"] * rows["n"], rows["n"], 0.32, "wilson")
    error = np.abs(np.array(ends) - rows["share"])
    axes.errorbar(rows["probability"], rows["share"], error, ls="", ms=4, lw=1.2, **style)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))


def threshold_plot(curves: Table, reliability: Table) -> Figure:
    figure, (left, right) = panels(2, 2, (4.4, 3.6))
    for _, rows, style in _series(curves, "question"):
        left.plot(rows["threshold"], rows["risk"], markevery=[int(np.argmin(rows["risk"]))], **style)
    for _, rows, style in _series(reliability, "question"):
        _reliability(right, rows, style)
    left.set(xlabel="Threshold $c$", ylabel="Smoothed risk", xlim=(0, 1))
    right.set(xlabel="Predicted probability", ylabel="Share with most votes in favour")
    return with_legend(figure)


def reliability_plot(reliability: Table, titles: Mapping[str, str]) -> Figure:
    parts = groups(reliability, "question").items()
    figure, all_axes = _task_panels(len(parts))
    for axes, (name, rows) in zip(all_axes, parts, strict=True):
        _reliability(axes, rows, {"color": BLUE, "marker": "o"})
        axes.set_title(words(titles[name]), size=10)
    figure.supxlabel("Predicted probability", size=10)
    figure.supylabel("Share with that answer", size=10)
    return figure


def consistency_plot(boxes: Table, statistic: str) -> Figure:
    parts = groups(boxes, "question").items()
    figure, all_axes = panels(len(parts), 2, (4.6, 3.4))
    verdicts = ["against", "split", "in favour"]
    for axes, (name, group) in zip(all_axes, parts, strict=True):
        shown = [verdict for verdict in verdicts if verdict in group["votes"]]
        for offset, rows, style in _series(group, "group"):
            places = np.array([shown.index(verdict) for verdict in rows["votes"]]) + 0.7 * offset
            axes.vlines(places, rows["lo95"], rows["hi95"], color=style["color"], lw=1)
            height = rows["upper"] - rows["lower"]
            axes.bar(
                places, height, 0.28, rows["lower"], color=style["color"], label=style["label"], zorder=2
            )
            axes.hlines(rows["median"], places - 0.14, places + 0.14, color=INK, lw=1.6, zorder=3)
            for place, n in zip(places, rows["n"], strict=True):
                axes.text(
                    place, 0.98, str(n), transform=axes.get_xaxis_transform(), ha="center", va="top", size=8
                )
        axes.use_sticky_edges = False
        if boxes["lo95"].min() >= 0 and boxes["hi95"].max() > 10 * np.median(boxes["median"]):
            axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(boxes["hi95"].max()) - 2))
        axes.margins(y=0.12)
        axes.set_xticks(range(len(shown)), shown)
        axes.set(xlabel="Most votes", ylabel=label(literal(statistic)))
        axes.set_title(words(name), size=10)
    return with_legend(figure)


def _ranges(risks: Table, column: str, name: str) -> tuple[Figure, list[tuple[Any, Axes]]]:
    """Medians with their 68% and 95% ranges against the number of annotators, in a panel per value of ``column``."""
    parts = groups(risks, column).items()
    figure, all_axes = panels(len(parts), 2, (4.6, 3.7))
    for axes, (_, group) in zip(all_axes, parts, strict=True):
        counts = sorted(set(group["annotators"].tolist()))
        for offset, rows, style in _series(group, "question"):
            x = rows["annotators"] * (counts[-1] / counts[0]) ** (0.035 * offset)
            axes.vlines(x, rows["lo95"], rows["hi95"], color=style["color"], lw=0.8)
            axes.vlines(x, rows["lo68"], rows["hi68"], color=style["color"], lw=2.6)
            axes.plot(x, rows["median"], ms=5, lw=1, mec="white", mew=0.6, **style)
        _count_axis(axes, counts, name)
        axes.set(ylabel="Risk", ylim=(max(risks["lo95"].min() - 0.04, 0), risks["hi95"].max() + 0.04))
    return with_legend(figure), [(key, axes) for (key, _), axes in zip(parts, all_axes, strict=True)]


def annotators_plot(risks: Table) -> Figure:
    figure, parts = _ranges(risks, "against", "Number of annotators $n$")
    for name, axes in parts:
        axes.set_title(f"Tested against {name}", size=10)
    return figure


def change_plot(changes: Table) -> Figure:
    figure, (axes,) = panels(1, 1, (6.0, 3.3))
    edges = np.histogram_bin_edges(changes["fall"], 16).tolist()
    for _, rows, style in _series(changes, "question"):
        axes.hist(rows["fall"], edges, histtype="step", lw=1.6, color=style["color"], label=style["label"])
    axes.axvline(0, color=_GREY, lw=0.8)
    fewer, more = changes["fewer"][0], changes["more"][0]
    axes.set(xlabel=rf"Fall in risk $\Delta R$, from {fewer} to {more} annotators", ylabel="Repeats")
    return with_legend(figure)


def budget_plot(budgets: Table) -> Figure:
    figure, parts = _ranges(budgets, "votes", "Annotators per galaxy (and galaxies)")
    for votes, axes in parts:
        axes.set_xticks(
            axes.get_xticks(), [f"{n:.0f}\n({votes // round(n)})" for n in axes.get_xticks()], size=9
        )
        axes.set_title(f"{votes:,} votes", size=10)
    return figure


def accuracy_plot(accuracy: Table, titles: Mapping[str, str]) -> Figure:
    parts, kinds = groups(accuracy, "task").items(), list(dict.fromkeys(accuracy["fractions"]))
    figure, all_axes = _task_panels(len(parts))
    for axes, (task, group) in zip(all_axes, parts, strict=True):
        for kind, its in groups(group, "fractions").items():
            for _, rows, style in _series(its, "method"):
                style["label"] += f", {kind}" * (len(kinds) > 1)
                line = ("-", "--", ":")[kinds.index(kind)]
                face = "white" if kinds.index(kind) else style["color"]
                axes.errorbar(
                    rows["agreement"], rows["accuracy"], rows["se"], ls=line, mfc=face, ms=4, lw=1.2, **style
                )
        axes.axhline(1 / group["classes"][0], color=_GREY, lw=0.8, label="Chance")
        axes.set(
            xlim=(0.47, 1.0),
            ylim=(min(1 / accuracy["classes"].max(), accuracy["accuracy"].min()) - 0.04, 1.02),
        )
        axes.set_title(words(titles[task]), size=10)
    figure.supxlabel("Agreement", size=10)
    figure.supylabel("Accuracy", size=10)
    return with_legend(figure)


def confusion_plot(confusion: Table, titles: Mapping[str, str]) -> Figure:
    parts = groups(confusion, "task").items()
    figure, all_axes = panels(len(parts), 3, (3.2, 3.0))
    for axes, (task, rows) in zip(all_axes, parts, strict=True):
        names = [words(name) for name in dict.fromkeys(rows["voted"])]
        counts = np.reshape(rows["n"], (len(names), -1))
        shares = counts / counts.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (i, j), value in np.ndenumerate(shares):
            colour = "white" if value > 0.6 else INK
            axes.text(j, i, f"{value:.2f}", ha="center", va="center", size=9 - len(names) // 2, color=colour)
        axes.set_xticks(range(len(names)), names, size=8, rotation=30, ha="right")
        axes.set_yticks(range(len(names)), names, size=8)
        axes.set_title(f"{words(titles[task])}, at {rows['agreement'][0]:g}", size=10)
    figure.supxlabel("Predicted", size=10)
    figure.supylabel("Voted", size=10)
    return figure
