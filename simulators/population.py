"""A population of galaxies and mergers, as a product of discrete choices.

Everything that depends on the parameters is a `Choice` of a level, with a probability that is known in
closed form. All else is drawn given the levels. So a mock drawn at one set of parameters can stand for any
other, weighted by the ratio of its choices' probabilities.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from . import counts
from .galaxies import FAMILIES
from .mergers import KINDS, RATIO_BINS, Mergers

Theta = Mapping[str, Any]
"""Parameter values by name: numbers, or arrays that broadcast against a choice's contexts and levels."""

ALONE, MINOR, MAJOR = range(3)
"""Levels of the ``companion`` choice. Those from MAJOR on are each of `KINDS` in bins of mass ratio."""
FACING_BINS = 8
SIZE_STEP, SIZE_LEVELS = 0.08, 81

_Z_STEP = 0.02  # in ln(1 + z)
_COUNT_STEP = 0.05  # in ln(expected neighbours)
_MOST_MERGERS = 0.99


class Choice(NamedTuple):
    """``probability(theta, context, level)`` sums to 1 over the levels, for each integer context."""

    levels: int
    probability: Callable[[Theta, NDArray, NDArray], NDArray]


def redshift_context(redshift: float) -> int:
    return round(math.log1p(redshift) / _Z_STEP)


def size_context(magnitude: float, redshift: float) -> int:
    return 16 * min(max(round(magnitude), 0), 40) + min(round(math.log1p(redshift) / 0.25), 15)


def count_context(expected: float) -> int:
    return max(round(math.log(expected) / _COUNT_STEP) + 400, 0)


def size_residual(level: Any) -> Any:
    """log10 of size over `counts.median_radius`, at the middle of a level."""
    return (level - SIZE_LEVELS // 2) * SIZE_STEP


@dataclass(frozen=True, kw_only=True)
class Population:
    """``redshift_bins`` are the edges for a binned merger fraction, whose parameters are f_1, f_2, ..."""

    mergers: Mergers
    neighbours: bool = True
    redshift_bins: tuple[float, ...] = ()

    def reach(self, fwhm: float, redshift: float) -> float:
        """Arcseconds from a primary within which other galaxies belong to its target."""
        return self.mergers.arcsec(redshift)[1] + 0.7 * fwhm

    def merger_fraction(self, theta: Theta, redshift: Any) -> NDArray:
        """f(z), which stops short of 1: binned if ``theta`` has bins, else f0 (1 + z)^m exp(-cutoff z)."""
        if "f_1" in theta:
            which = np.searchsorted(self.redshift_bins[1:-1], redshift) + 1
            fraction = sum(theta[f"f_{k}"] * (which == k) for k in range(1, len(self.redshift_bins)))
        else:
            fraction = theta["f0"] * np.exp(
                theta["m"] * np.log1p(redshift) - theta.get("cutoff", 0.0) * redshift
            )
        return np.minimum(fraction, _MOST_MERGERS)

    @cached_property
    def choices(self) -> dict[str, Choice]:
        """The choices behind one target, by name. A mock records its context and level for each."""
        galaxy = {
            "family": Choice(len(FAMILIES), _family),
            "size": Choice(SIZE_LEVELS, _size),
            "facing": Choice(FACING_BINS, _facing),
        }
        return {
            "companion": Choice(MAJOR + len(KINDS) * RATIO_BINS, self._companion),
            "neighbours": Choice(1000, _neighbours),
            **galaxy,
            **{f"companion_{name}": choice for name, choice in galaxy.items()},
        }

    @cached_property
    def _counted(self) -> NDArray:
        """For each level of the ``companion`` choice, whether it is a merger."""
        return np.r_[False, False, np.repeat(self.mergers.counted, RATIO_BINS)]

    def _companion(self, theta: Theta, context: NDArray, level: NDArray) -> NDArray:
        """Mergers make up f(z), and the other systems the rest. Within each, kinds go as their odds."""
        edges, counted = self.mergers.ratio_edges, self._counted
        in_bin = (edges[1] / edges[0]) ** ((theta["mass_ratio_slope"] + 1) * np.arange(RATIO_BINS)[:, None])
        tails = {True: theta["tidal_share"], False: 1 - theta["tidal_share"]}
        kinds = [
            theta[f"{kind.nuclei}_odds"] * (1.0 if kind.nuclei == "post" else tails[kind.tails])
            for kind in KINDS
        ]
        odds = np.ones((len(counted), np.broadcast(*kinds, theta["minor_odds"], in_bin[0]).size))
        odds[MINOR], in_bin = theta["minor_odds"], in_bin / in_bin.sum(axis=0)
        for block, kind in zip(odds[MAJOR:].reshape(len(KINDS), RATIO_BINS, -1), kinds, strict=True):
            block[:] = kind * in_bin + 1e-30  # there are mergers even if each kind is given odds of 0
        odds /= np.where(counted[:, None], counted @ odds, ~counted @ odds)
        contexts, inverse = np.unique(context, return_inverse=True)
        merging = self.merger_fraction(theta, np.expm1(contexts * _Z_STEP)[:, None])
        rows = level.ravel()
        chance = (
            odds[rows] * np.vstack([1 - merging, merging])[inverse.ravel() + len(contexts) * counted[rows]]
        )
        return chance if level.ndim > 1 else chance[:, 0]


_TRAITS = {name: np.array([getattr(family, name) for family in FAMILIES]) for name in FAMILIES[0]._fields}


def _family(theta: Theta, context: NDArray, level: NDArray) -> NDArray:
    def share(name: str, present: NDArray) -> NDArray:
        return np.where(present[level], theta[f"{name}_share"], 1 - theta[f"{name}_share"])

    body = _TRAITS["body"]
    lopsided = share("lopsided", _TRAITS["lopsided"])
    disc = share("flat", body == "flat") * lopsided
    for name in ("bulge", "clumpy", "spiral"):
        disc = disc * share(name, _TRAITS[name])
    late = share("irregular", body == "irregular") * np.where(body[level] == "irregular", 1.0, disc)
    return share("spheroid", body == "spheroid") * np.where(body[level] == "spheroid", lopsided, late)


def _size(theta: Theta, context: NDArray, level: NDArray) -> NDArray:
    log_stretch = (0.25 * (context % 16) - math.log1p(counts.PIVOT_REDSHIFT)) / math.log(10)
    terms = np.broadcast_arrays(
        size_residual(level), -1.0, counts.PIVOT_MAGNITUDE - context // 16, -log_stretch
    )
    factors = np.broadcast_arrays(1.0, theta["size_offset"], theta["size_slope"], theta["size_evolution"])
    scatter = np.asarray(theta["size_scatter"], np.float32)
    # One product of small matrices, in single precision: this table is the largest that a bank needs.
    squares = np.square(
        np.column_stack(terms).astype(np.float32) @ np.array(factors, np.float32).reshape(4, -1) / scatter
    )
    chance = np.exp(-0.5 * np.minimum(squares, 150)) * (SIZE_STEP / math.sqrt(2 * math.pi) / scatter)
    return chance if level.ndim > 1 else chance[:, 0]


def _facing(theta: Theta, context: NDArray, level: NDArray) -> NDArray:
    step = np.exp(theta["roundness"] / FACING_BINS)
    return step**level / sum(step**k for k in range(FACING_BINS))


def _neighbours(theta: Theta, context: NDArray, level: NDArray) -> NDArray:
    mean = theta["neighbour_density"] * np.exp((context - 400) * _COUNT_STEP)
    return np.exp(special.xlogy(level, mean) - mean - special.gammaln(level + 1))
