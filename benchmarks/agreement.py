"""Median gaps to statmorph 0.7.3, and the asymmetry of symmetric galaxies at low S/N."""

import os
import warnings
from pathlib import Path

import galsim
import numpy as np
from astropy.io import fits
from peer import run_statmorph, stamps
from scipy import ndimage

import simfit
from simfit.survey.detection import Detector

DATA = Path(os.environ.get("SIMFIT_DATA", "../shared/data"))
NAMES = ("rpetro_circ", "concentration", "gini", "m20", "intensity", "deviation")


def gaps(title, images, segmaps=None):
    rows = []
    for image, segmap in zip(images, segmaps or [Detector()(image).segmap for image in images], strict=True):
        ours = simfit.measure(image[None], segmap[None], footprint="statmorph")[0]
        if np.isfinite(ours["gini"]):
            theirs = run_statmorph(image, segmap, ours["label"])
            with warnings.catch_warnings(action="ignore"):
                rows.append([abs(ours[name] - getattr(theirs, name)) for name in NAMES])
    print(
        f"| {title} | {len(rows)} | " + " | ".join(f"{gap:.4f}" for gap in np.nanmedian(rows, axis=0)) + " |"
    )


def low_signal():
    rng = np.random.default_rng(1)
    shapes = (galsim.Sersic(rng.choice([1, 2, 4]), half_light_radius=rng.uniform(3, 8)) for _ in range(1500))
    seen = (
        galsim.Convolve(
            one.shear(q=rng.uniform(0.4, 1), beta=rng.random() * galsim.radians), galsim.Gaussian(fwhm=3)
        )
        for one in shapes
    )
    clean = np.array([one.drawImage(nx=84, ny=84, scale=1, offset=rng.random(2)).array for one in seen])
    clean *= 10 ** rng.uniform(2.6, 3.5, (len(clean), 1, 1))
    for sigma in (0, 0.5, 0.6, 1.0):
        noise = ndimage.gaussian_filter(rng.normal(size=clean.shape), (0, sigma, sigma), mode="wrap")
        table = simfit.measure(clean + noise / noise.std())
        table = table[abs(table["sn_per_pixel"] - 2.5) < 0.25]
        correlation, asymmetry = (
            np.median(table["sky_correlation"]),
            np.nanmedian(abs(table["asymmetry"].data)),
        )
        print(
            f"noise correlation {correlation:.2f}: median |A| {asymmetry:.3f} for {len(table)} at S/N 2.25 to 2.75"
        )


if __name__ == "__main__":
    print("| Sample | Stamps | " + " | ".join(NAMES) + " |")
    gaps("Mocks", *map(list, stamps(100)))
    for title, pattern, hdu in (
        ("CEERS F200W", "ceers/f200w/*.fits", 0),
        ("CANDELS F160W", "candels/*/*.fits", 1),
        ("VELA", "vela/*.fits", 1),
    ):
        gaps(title, [fits.getdata(path, hdu) for path in sorted(DATA.glob(pattern))])
    low_signal()
