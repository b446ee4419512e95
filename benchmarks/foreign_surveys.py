"""Fit surveys that simfit's own simulators did not make, and compare with the known fraction.

python benchmarks/foreign_surveys.py sersic 0 0.15 0.3     single Sersic galaxies, and pairs of them
python benchmarks/foreign_surveys.py sersic 0 --neighbours  the same, among chance neighbours
python benchmarks/foreign_surveys.py acs 0 0.1 0.25        real shapes from $SIMFIT_DATA/acs-profiles
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import galsim
import numpy as np
from astropy.io import fits

import simfit

SCALE, FWHM, ZERO_POINT, NOISE, SIDE = 0.06, 0.18, 25.9463, 0.0104, 84
PSF = galsim.Moffat(beta=3, fwhm=FWHM)


def sersic(rng):
    profile = galsim.Sersic(rng.choice([0.7, 1, 1.5, 2, 3, 4]), half_light_radius=rng.uniform(0.12, 0.45))
    return profile.shear(q=rng.uniform(0.35, 1), beta=rng.uniform(0, 180) * galsim.degrees)


def real_shapes():
    """A function that draws one of the real profiles, rescaled and turned."""
    shapes = []
    for path in sorted(
        Path(os.environ.get("SIMFIT_DATA", "../shared/data"), "acs-profiles").glob("*.fits.gz")
    ):
        pixels = fits.getdata(path).astype(float)
        y, x = np.nonzero(pixels)
        pixels = np.ascontiguousarray(pixels[y.min() : y.max() + 1, x.min() : x.max() + 1])
        shape = galsim.InterpolatedImage(galsim.Image(pixels, scale=1), flux=1)
        shape = shape.shift(-shape.centroid)
        shapes.append(shape.dilate(1 / shape.calculateHLR(scale=0.5)))

    def draw(rng):
        radius = np.clip(0.27 * 10 ** rng.normal(0, 0.17), 0.1, 0.6)
        return shapes[rng.integers(len(shapes))].dilate(radius).rotate(rng.uniform(0, 360) * galsim.degrees)

    return draw


def field(rng):
    """Chance neighbours to H = 26.5: 68 per square arcminute to H = 25, rising 0.25 dex a magnitude."""
    side = SIDE * SCALE + 1
    magnitudes = 26.5 + np.log10(rng.random(rng.poisson(68 * 10**0.375 * side**2 / 3600))) / 0.25
    return [
        sersic(rng).shift(*rng.uniform(-side / 2, side / 2, 2)) * 10 ** (-0.4 * (magnitude - ZERO_POINT))
        for magnitude in magnitudes[magnitudes > 19]
    ]


def survey(draw, n, fraction, separation, neighbours, rng):
    """Stamps centred on a galaxy; the first ``fraction`` of them have a companion."""
    cube = np.empty((n, SIDE, SIDE), np.float32)
    for i in range(n):
        scene = draw(rng)
        if i < round(fraction * n):
            offset = rng.uniform(*separation) * np.exp(2j * np.pi * rng.random())
            scene += rng.uniform(0.25, 1) * draw(rng).shift(offset.real, offset.imag)
        scene = scene.shift(*rng.uniform(-0.03, 0.03, 2)) * 10 ** (
            -0.4 * (rng.uniform(21.5, 24) - ZERO_POINT)
        )
        scene = galsim.Add([scene, *(field(rng) if neighbours else ())])
        image = galsim.Convolve(scene, PSF).drawImage(nx=SIDE, ny=SIDE, scale=SCALE, method="no_pixel")
        cube[i] = image.array + rng.normal(0, NOISE, (SIDE, SIDE))
    return cube


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=["sersic", "acs"])
    parser.add_argument("fractions", type=float, nargs="+")
    parser.add_argument("-n", type=int, default=1500)
    parser.add_argument("--neighbours", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="folder to leave the surveys and their reports in")
    options = parser.parse_args()
    draw, separation = (sersic, [0.5, 1.5]) if options.kind == "sersic" else (real_shapes(), [0.5, 1.0])
    experiment = {
        "observed": {"images": "stamps.fits"},
        "instrument": {"preset": "hst-wfc3-f160w"},
        "model": {"mergers": {"separation_arcsec": separation}},
        "parameters": {"m": 0},
    }
    with tempfile.TemporaryDirectory() as scratch:
        for fraction in options.fractions:
            folder = (options.keep or Path(scratch)) / f"{options.kind}-{fraction}"
            folder.mkdir(parents=True, exist_ok=True)
            cube = survey(
                draw, options.n, fraction, separation, options.neighbours, np.random.default_rng(options.seed)
            )
            fits.writeto(folder / "stamps.fits", cube, overwrite=True)
            (folder / "survey.yaml").write_text(json.dumps(experiment))
            summary = simfit.run(folder / "survey.yaml", folder / "fit", overwrite=True).summary
            fitted = summary["merger_fraction"]
            print(
                f"{options.kind}: true {fraction:.2f}, fitted {fitted['median']:.3f} "
                f"({fitted['lo68']:.3f} to {fitted['hi68']:.3f}), p = {summary['fit']['p_value']:.2g}",
                flush=True,
            )


if __name__ == "__main__":
    main()
