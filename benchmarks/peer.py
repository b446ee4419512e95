"""statmorph 0.7.3 on the eight statistics alone, and the stamps that both programs are timed on."""

import time
import warnings

import galsim
import numpy as np
import statmorph
from scipy import ndimage

EIGHT = ("multimode", "intensity", "deviation", "concentration", "asymmetry", "smoothness", "gini", "m20")


class Statmorph(statmorph.SourceMorphology):
    """Without the Sersic fit and the other columns, which would only slow it."""

    def _calculate_morphology(self):
        for name in EIGHT:
            getattr(self, name)


def run_statmorph(image, segmap, label=1):
    with warnings.catch_warnings(action="ignore"):
        return Statmorph(np.array(image, float), segmap, label, gain=1e5)


def stamps(n, side=84, seed=0):
    """Plain GalSim galaxies that scale with the stamp, a third with a companion, and their segmaps."""
    rng, zoom, images, segmaps = np.random.default_rng(seed), side / 84, [], []
    for i in range(n):
        galaxy = galsim.Sersic(rng.choice([1, 2, 4]), half_light_radius=zoom * rng.uniform(3, 8))
        galaxy = galaxy.shear(q=rng.uniform(0.4, 1), beta=rng.uniform(0, np.pi) * galsim.radians)
        if i % 3 == 0:
            galaxy += galsim.Exponential(half_light_radius=3 * zoom, flux=rng.uniform(0.2, 0.8)).shift(
                *rng.normal(0, 6 * zoom, 2)
            )
        galaxy = galsim.Convolve(galaxy * zoom**2 * 10 ** rng.uniform(3.2, 4.2), galsim.Gaussian(fwhm=3))
        image = galaxy.drawImage(
            nx=side, ny=side, scale=1, offset=rng.uniform(-0.5, 0.5, 2)
        ).array + rng.normal(size=(side, side))
        labels = ndimage.label(ndimage.gaussian_filter(image, 1.5) > 0.8)[0]
        images.append(image)
        segmaps.append((labels == labels[side // 2, side // 2]).astype(np.int32))
    return np.array(images), np.array(segmaps)


def seconds(function, repeats=3):
    """The median wall time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def statmorph_seconds(images, segmaps):
    """Time per stamp."""
    run_statmorph(images[0], segmaps[0])
    return seconds(lambda: list(map(run_statmorph, images, segmaps, strict=True)), 1) / len(images)
