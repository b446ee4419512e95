"""Whether a target has a companion or is a remnant, and of what kind."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .latents import Choice
from .laws import MergerLaw
from .mergers import KINDS, RATIO_BINS, Mergers
from .parameters import Parameter, Theta, proposed_share, share
from .parts import Circumstances, Part, Unused, rounded

ALONE, MINOR, MAJOR = range(3)
"""Levels of the ``companion`` latent. Those from MAJOR on are each of `KINDS` in bins of mass ratio."""

_Z_STEP = 0.02  # in ln(1 + z)
_MOST_MERGERS = 0.99
_ODDS = "pair_odds", "close_odds", "post_odds", "minor_odds"
_ODDS_KEPT, _LEAST_ODDS = 0.7, 0.04  # of the fitted odds in a proposal, and so that no kind is missing


def redshift_context(redshift: float) -> int:
    return round(math.log1p(redshift) / _Z_STEP)


def _odds(default: float, description: str) -> Parameter:
    return Parameter(default, (0.0, 0.8), f"{description}, per lone galaxy", limits=(0.0, 10.0), falloff=8.0)


@dataclass(frozen=True)
class Companions(Part):
    """Mergers make up f(z), and the other systems the rest. Within each, kinds go as their odds."""

    mergers: Mergers
    law: MergerLaw

    parameters: ClassVar = {
        "mass_ratio_slope": Parameter(-1.3, (-2.5, 1.0), "Mergers' mass ratios go as this power"),
        "tidal_share": share(0.3, "Pairs that have passed once, and have tails", falloff=2.0),
        "pair_odds": _odds(0.1, "Pairs in the separation range"),
        "close_odds": _odds(0.03, "Pairs inside the least separation"),
        "post_odds": _odds(0.03, "Remnants with tails or shells"),
        "minor_odds": _odds(0.07, "Companions outside the range of mass ratios"),
    }
    variants: ClassVar = {
        "no minor companions": {"minor_odds": 0.0},
        "no close pairs or remnants": {"close_odds": 0.0, "post_odds": 0.0},
        "evenly spread mass ratios": {"mass_ratio_slope": 0.0},
    }

    @property
    def latents(self) -> dict[str, Choice]:  # type: ignore[override]
        return {"companion": Choice(MAJOR + len(KINDS) * RATIO_BINS, self._companion)}

    def merger_fraction(self, theta: Theta, redshift: Any) -> NDArray:
        """The law's f(z), which stops short of 1."""
        return np.clip(self.law.fraction(theta, redshift) + 0.0 * redshift, 0.0, _MOST_MERGERS)

    def propose(self, theta: Theta) -> dict[str, float]:
        """Every kind of companion keeps a fair share."""
        tails = proposed_share(self.parameters["tidal_share"], theta["tidal_share"])
        odds = {name: _ODDS_KEPT * theta[name] + _LEAST_ODDS for name in _ODDS}
        return rounded({"mass_ratio_slope": theta["mass_ratio_slope"], "tidal_share": tails, **odds})

    def unused(self, circumstances: Circumstances) -> dict[str, Unused]:
        library, stages, usual = circumstances.library, self.mergers.stages, self.usual
        unused, drawn = {}, "the library's images leave it no part"
        if library and library.has_mergers:
            unused = {name: Unused(value, drawn) for name, value in usual.items()}
        elif library:
            unused = {"tidal_share": Unused(usual["tidal_share"], drawn), "post_odds": Unused(0.0, drawn)}
        # Only ratios of odds matter among the mergers, so a kind that is always one needs none of its own.
        if "pair" in stages or stages == ("post",):
            name, kind = ("pair_odds", "pairs") if "pair" in stages else ("post_odds", "remnants")
            unused[name] = Unused(
                usual[name], f"{kind} count as mergers, whose abundance is the merger fraction"
            )
        return unused

    @cached_property
    def _counted(self) -> NDArray:
        """For each level of the ``companion`` latent, whether it is a merger."""
        return np.r_[False, False, np.repeat(self.mergers.counted, RATIO_BINS)]

    def _companion(self, theta: Theta, context: NDArray, level: NDArray) -> NDArray:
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
