"""A smooth distribution fitted to draws, from which a sampler proposes more."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

_FREEDOM = 12.0  # tails heavy enough to bound the weights, and light enough to waste few draws
_WINGS_SHARE, _WINGS_WIDENING = 0.4, 24.0  # the widening of the variance is shared among the dimensions
_MOST_COMPONENTS, _STEPS = 12, 25  # a proposal need only be roughly right, and is fitted often


def gaussian_mixture(draws: NDArray, components: int, steps: int) -> tuple[NDArray, NDArray, NDArray]:
    """Shares, means and covariances, after at most ``steps`` of expectation-maximisation."""
    centre, scale = draws.mean(axis=0), draws.std(axis=0) + 1e-12
    fit = GaussianMixture(
        components, max_iter=steps, tol=0.025 / steps, reg_covar=1e-5, init_params="k-means++", random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a rough fit is still valid
        fit.fit((draws - centre) / scale)
    return fit.weights_, centre + scale * fit.means_, fit.covariances_ * np.outer(scale, scale)


class Mixture:
    """Student-t components placed by a Gaussian mixture fit. Their tails keep importance weights bounded.

    Parameters
    ----------
    draws
        Shape (n, dimensions), equally weighted.
    independent
        How many independent draws they are worth, which limits the number of components.
    widening
        A factor on each component's variance.
    wings
        Whether each component has a much wider twin (Hesterberg 1995). Without one, the broad wings of a
        posterior with a sharp core are never tried, and nothing shows that they are missing.
    """

    def __init__(
        self, draws: NDArray, independent: float, *, widening: float = 1.0, wings: bool = False
    ) -> None:
        dimensions = draws.shape[1]
        components = int(
            np.clip(independent / (4 * (dimensions + 1) * (dimensions + 2)), 1, _MOST_COMPONENTS)
        )
        self._shares, self._means, covariances = gaussian_mixture(draws, components, steps=_STEPS)
        if wings:
            self._shares = np.outer([1 - _WINGS_SHARE, _WINGS_SHARE], self._shares).ravel()
            self._means = np.vstack([self._means] * 2)
            covariances = np.vstack([covariances, (1 + _WINGS_WIDENING / dimensions) * covariances])
        self._roots = np.linalg.cholesky(widening * covariances)
        self._whiten = np.linalg.inv(self._roots).transpose(0, 2, 1)
        self._offsets = np.log(self._shares) - np.linalg.slogdet(self._roots)[1]
        self._offsets += special.gammaln(0.5 * (_FREEDOM + dimensions)) - special.gammaln(0.5 * _FREEDOM)
        self._offsets -= 0.5 * dimensions * np.log(0.5 * _FREEDOM)

    def sample(self, n: int, rng: np.random.Generator) -> NDArray:
        which = rng.choice(len(self._shares), n, p=self._shares)
        steps = rng.standard_normal((n, self._means.shape[1])) / np.sqrt(
            rng.chisquare(_FREEDOM, (n, 1)) / _FREEDOM
        )
        return self._means[which] + np.einsum("nij,nj->ni", self._roots[which], steps)

    def log_density(self, z: NDArray) -> NDArray:
        """On the scale of `Priors.log_density`, which omits the normal's (2 pi)^(-d/2)."""
        white = (z - self._means[:, None]) @ self._whiten
        terms = -0.5 * (_FREEDOM + z.shape[1]) * np.log1p(np.sum(white**2, axis=-1) / _FREEDOM)
        return np.logaddexp.reduce(terms + self._offsets[:, None], axis=0)
