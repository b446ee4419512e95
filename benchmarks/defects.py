"""How often a defect in the pixels moves a statistic with no flag to say so."""

import argparse

import galsim
import numpy as np
from scipy import ndimage

import simfit

SIDE = 84
WARNINGS = {"uncertain_sky", "masked_core", "no_source", "no_petrosian", "sharp"}
ALLOWED = {
    "asymmetry": 0.03,
    "smoothness": 0.03,
    "gini": 0.03,
    "m20": 0.15,
    "concentration": 0.2,
    "intensity": 0.1,
}


def galaxy(rng):
    """A Sersic galaxy for unit noise; half have a companion, and the PSF is 2 to 4 px wide."""
    light = galsim.Sersic(rng.choice([1, 2, 4]), half_light_radius=rng.uniform(3, 7))
    light = light.shear(q=rng.uniform(0.4, 1), beta=rng.uniform(0, np.pi) * galsim.radians)
    if rng.random() < 0.5:
        light += galsim.Exponential(half_light_radius=2.5, flux=rng.uniform(0.1, 0.6)).shift(
            *rng.normal(0, 5, 2)
        )
    light = light.withFlux(10 ** rng.uniform(3.3, 4.2)).shift(*rng.uniform(-0.5, 0.5, 2))
    seen = galsim.Convolve(light, galsim.Gaussian(fwhm=rng.uniform(2, 4)))
    return seen.drawImage(nx=SIDE, ny=SIDE, scale=1, method="no_pixel", dtype=float).array


def noise(rng, correlated):
    pixels = rng.standard_normal((SIDE, SIDE))
    for axis in (0, 1) if correlated else ():
        pixels = ndimage.correlate1d(pixels, np.array([0.3, 1, 0.3]) / np.sqrt(1.18), axis, mode="wrap")
    return pixels


def place(rng, radii):
    angle = rng.uniform(0, 2 * np.pi)
    return 0.5 * SIDE + rng.uniform(*radii) * np.array([np.cos(angle), np.sin(angle)])


def block(rng, radii, side):
    hit, (y, x) = np.zeros((SIDE, SIDE)), place(rng, radii).astype(int)
    hit[y : y + side, x : x + side] = 10 ** rng.uniform(1.3, 3.5) * rng.uniform(0.5, 1, (side, side))
    return hit


def track(rng, radii, diffusion):
    """Charge left along a line 2 to 12 px long, 20 to 3,000 sigma per pixel, and spread by ``diffusion`` px."""
    length, angle = rng.uniform(2, 12), rng.uniform(0, np.pi)
    along = length * rng.uniform(-0.5, 0.5, (2000, 1)) * [np.cos(angle), np.sin(angle)]
    charges = place(rng, radii) + along + diffusion * rng.standard_normal((2000, 2))
    counts = np.histogram2d(*charges.T, bins=SIDE, range=[(0, SIDE)] * 2)[0]
    return counts * length / 2000 * 10 ** rng.uniform(1.3, 3.5)


def sky(rng, tilted):
    y, x = np.indices((SIDE, SIDE)) - 0.5 * SIDE
    slopes = tilted * rng.normal(0, 0.01, 2)
    return rng.choice([-1, 1]) * 10 ** rng.uniform(-1, 0) + slopes[0] * x + slopes[1] * y


NUCLEUS, BODY = (0, 3), (3, 15)
DEFECTS = {
    "None (false alarms)": lambda rng: np.zeros((SIDE, SIDE)),
    "Hot pixel, on the body": lambda rng: block(rng, BODY, 1),
    "Hot pixel, by the nucleus": lambda rng: block(rng, NUCLEUS, 1),
    "2 x 2 hit, on the body": lambda rng: block(rng, BODY, 2),
    "2 x 2 hit, by the nucleus": lambda rng: block(rng, NUCLEUS, 2),
    "3 x 3 hit, on the body": lambda rng: block(rng, BODY, 3),
    "Track, on the body": lambda rng: track(rng, BODY, 0),
    "Track, by the nucleus": lambda rng: track(rng, NUCLEUS, 0),
    "Diffused track, on the body": lambda rng: track(rng, BODY, 0.3),
    "Diffused track, by the nucleus": lambda rng: track(rng, NUCLEUS, 0.3),
    "Faint sky": lambda rng: sky(rng, False),
    "Faint, sloping sky": lambda rng: sky(rng, True),
}


def star(rng, fwhm, rings):
    """A real point source on the body, which must be kept."""
    optics = galsim.Airy(lam_over_diam=np.sqrt(fwhm**2 - 0.46) / 0.97, obscuration=0.33)
    psf = galsim.Convolve(optics, galsim.Pixel(1)) if rings else galsim.Moffat(3, fwhm=fwhm)
    offset = place(rng, (0, 15)) - 0.5 * SIDE
    seen = psf.withFlux(10 ** rng.uniform(2, 5))
    return seen.drawImage(nx=SIDE, ny=SIDE, scale=1, method="no_pixel", offset=offset, dtype=float).array


def flagged(table, names):
    return np.array([bool(set(flags.split("|")) & names) for flags in table["flags"]])


def outcomes(table, truth):
    """The shares that are right, wrong with a new flag that warns of it, and wrong in silence."""
    wrong = ~(abs(table["flux"] / truth["flux"] - 1) < 0.1)
    for name, allowed in ALLOWED.items():
        wrong |= ~(abs(table[name] - truth[name]) < allowed) & np.isfinite(truth[name])
    warned = flagged(table, WARNINGS)
    return np.mean(~wrong & ~warned), np.mean(warned), np.mean(wrong & ~warned)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("-n", type=int, default=1000)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    clean = np.array([galaxy(rng) + noise(rng, correlated=i % 2) for i in range(args.n)])
    truth = simfit.measure(clean)
    print("| Defect | Right | Flagged | Wrong in silence |\n|---|---|---|---|")
    for name, defect in DEFECTS.items():
        table = simfit.measure(clean + [defect(rng) for _ in clean])
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in outcomes(table, truth)) + " |")
    print("\n| A star of FWHM (px) | Taken for a hit | Flagged `sharp` |\n|---|---|---|")
    for fwhm in (1.5, 2.0, 2.5):
        for rings in (False, True):
            table = simfit.measure(clean + [star(rng, fwhm, rings) for _ in clean])
            shares = " | ".join(f"{flagged(table, {name}).mean():.1%}" for name in ("repaired", "sharp"))
            print(f"| {fwhm}, {'Airy' if rings else 'Moffat'} | {shares} |")
