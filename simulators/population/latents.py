"""The random properties of a mock whose distributions depend on the parameters.

All else about a mock is drawn given these latents. So a mock drawn at one set of parameters can stand for
any other, weighted by the ratio of its latents' probabilities.
"""

import bisect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .parameters import Theta

type Sampler = Callable[[np.random.Generator], Any]
type Samplers = dict[tuple[str, float], Sampler]

_MOST_KEPT = 2000  # samplers; a continuous context would ask for one for each mock


@dataclass(frozen=True)
class Latent:
    """A random number, continuous or discrete, whose distribution depends on the parameters.

    Parameters
    ----------
    distribution
        ``distribution(theta, context)`` gives a frozen `scipy.stats` distribution. ``context`` is one number
        that the draw was conditioned on, such as the redshift. Both may hold arrays, which must broadcast.
        The range of possible values should not depend on ``theta``.

    Examples
    --------
    >>> from scipy import stats
    >>> latent = Latent(lambda theta, context: stats.norm(theta["mean"], 1.0))
    >>> round(float(latent.probability({"mean": 2.0}, 0, 2.0)), 3)
    0.399
    """

    distribution: Callable[[Theta, Any], Any]

    def probability(self, theta: Theta, context: Any, value: Any) -> NDArray:
        """The probability of a value, or its density if the latent is continuous."""
        frozen = self.distribution(theta, context)
        return frozen.pmf(value) if hasattr(frozen.dist, "pmf") else frozen.pdf(value)

    def sampler(self, theta: Theta, context: float) -> Sampler:
        """A function that draws one value."""
        frozen = self.distribution(theta, context)
        return lambda rng: frozen.rvs(random_state=rng)


@dataclass(frozen=True)
class Choice:
    """A latent with a few levels, numbered from 0, over which ``probability(theta, context, level)`` sums to 1."""

    levels: int
    probability: Callable[[Theta, NDArray, NDArray], NDArray]

    def sampler(self, theta: Theta, context: float) -> Sampler:
        cumulative = np.cumsum(self.probability(theta, np.array(context), np.arange(self.levels))).tolist()
        return lambda rng: bisect.bisect_right(cumulative, rng.random() * cumulative[-1])


class Chooser:
    """Draws latents at one set of parameters. ``record`` has each one's context and value; NaN if not drawn.

    Those with the same latents and parameters can share the ``samplers`` that they build.
    """

    def __init__(
        self,
        latents: Mapping[str, Latent | Choice],
        theta: Mapping[str, float],
        samplers: Samplers | None = None,
    ) -> None:
        self._latents, self.theta = latents, theta
        self._rows = {name: row for row, name in enumerate(latents)}
        self._samplers = {} if samplers is None else samplers
        self.start()

    def start(self) -> None:
        """Begin another mock."""
        self.record = np.full((len(self._rows), 2), np.nan, np.float32)

    def __call__(self, name: str, context: float, rng: np.random.Generator) -> Any:
        if (entry := self.record[self._rows[name]])[1] == entry[1]:
            raise ValueError(f"the latent {name!r} was drawn twice for one galaxy; declare one for each draw")
        if not (sampler := self._samplers.get((name, context))):
            sampler = self._latents[name].sampler(self.theta, context)
            if len(self._samplers) < _MOST_KEPT:
                self._samplers[name, context] = sampler
        value = sampler(rng)
        entry[0], entry[1] = context, value
        return value
