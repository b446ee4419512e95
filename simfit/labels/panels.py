"""Drawing the votes of a growing panel of annotators, and training on them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..learning.scores import halves, majority, risk
from .splits import train
from .votes import Tally


@dataclass(frozen=True)
class Panel:
    """New annotators vote in favour with each galaxy's vote fraction; or ``real`` ones are taken in random order."""

    tally: Tally
    real: bool = False

    def draw(self, most: int, rng: np.random.Generator) -> NDArray:
        """Vote fractions, shape (most, galaxies). Row n - 1 has n annotators: those of the row before, and one more.

        A galaxy whose real annotators run out keeps the votes that it has.
        """
        shape = most, len(self.tally.fractions)
        if not (self.real and self.tally.ballots):
            return (
                np.cumsum(rng.random(shape) < self.tally.fractions, axis=0) / np.arange(1, most + 1)[:, None]
            )
        galaxy, annotator, yes = self.tally.ballots
        order = np.lexsort((rng.permutation(annotator.max() + 1)[annotator], galaxy))
        galaxy, yes = galaxy[order], yes[order]
        turn = np.arange(len(galaxy)) - np.searchsorted(galaxy, galaxy)
        votes, used = np.zeros(shape), turn < most
        votes[turn[used], galaxy[used]] = yes[used]
        return np.cumsum(votes, axis=0) / np.minimum(np.arange(1, most + 1)[:, None], self.tally.totals)


@dataclass(frozen=True, kw_only=True)
class Repeat:
    """One draw of the votes and one split of the galaxies, which every count and every share of a budget uses.

    ``shares`` are pairs of a budget of votes and the annotators per galaxy that it is spent on.
    """

    method: str
    x: NDArray
    panel: Panel
    counts: tuple[int, ...]
    shares: tuple[tuple[int, int], ...]
    seed: int

    def __call__(self, index: int) -> tuple[list[float], list[float], list[float]]:
        """Risks for each count, against the drawn votes and against all the recorded ones; and for each share."""
        rng = np.random.default_rng([self.seed, index])
        reference = majority(self.panel.tally.fractions, rng)
        (training, test), drawn = halves(reference, rng), self.panel.draw(self.counts[-1], rng)

        def risks(annotators: int, galaxies: int) -> tuple[float, float]:
            """Votes with too few of a class teach nothing and test nothing, which is a risk of 1."""
            its = np.random.default_rng([self.seed, index, annotators])
            fractions, rows = drawn[annotators - 1], training[:galaxies]
            classes = majority(fractions, its)
            if np.bincount(classes[rows], minlength=2).min() < 2:
                return 1.0, 1.0
            calls = train(self.method, self.x[rows], classes[rows], fractions[rows], its).calls(self.x[test])
            return float(np.nan_to_num(risk(classes[test], calls), nan=1.0)), risk(reference[test], calls)

        own, against_all = zip(*(risks(n, len(training)) for n in self.counts), strict=True)
        return list(own), list(against_all), [risks(n, budget // n)[1] for budget, n in self.shares]
