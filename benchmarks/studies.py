"""Degradation against real shallow images, the trend test's false alarms, and the two shipped bias studies.

Name any of `candels`, `trend`, `depth` and `redshift` to run only those. The first needs $SIMFIT_DATA.
"""

import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.io import fits
from commands import run_simfit
from main_job import one_mock
from scipy import ndimage, stats

import simfit
from simfit.config.settings import load
from simfit.morphology.columns import LETTERS
from simfit.samples.forward import ForwardModel
from simfit.studies.corrections import Correction, features
from simfit.studies.experiment import BiasExperiment
from simfit.studies.redshift_bins import Shares, binned_trend
from simfit.studies.study import BiasStudy
from simfit.survey.detection import Detector
from simulators.degradation import Degradation
from simulators.presets import PRESETS

EXPERIMENTS = Path(__file__).parents[1] / "experiments"
CORRECTED = ("concentration", "asymmetry", "gini", "m20")


def camera(row):
    noise, correlation = float(row["sky_sigma"]), round(float(row["sky_correlation"]), 2)
    return replace(PRESETS["hst-wfc3-f160w"], depth=noise, noise_correlation=correlation, gain=None)


def sky_noise(image, sky):
    """The scatter of pixels and of 5 x 5 sums, from differences 10 px apart, without simfit's estimator."""
    planes = (ndimage.uniform_filter(image, size) for size in (1, 5))
    return np.array(
        [stats.median_abs_deviation((one[10:] - one[:-10])[sky[10:] & sky[:-10]]) for one in planes]
    )


def candels(copies=50):
    folder, scores = Path(os.environ["SIMFIT_DATA"]) / "candels" / "plausible_tf", []
    print("real less degraded, in resampling errors (and in the scatter of the degraded copies)")
    for number in (4608, 14637, 14876):
        deep, real = (
            fits.getdata(folder / name, 1).astype(float)
            for name in (f"gds_H.gf{number}.fits", f"gds_{number}_2epoch.fits")
        )
        deep, real = deep[:-1, :-1], real[1:, 1:]  # their WCSs differ by a pixel
        first, theirs = (simfit.measure(image[None], errors=copies)[0] for image in (deep, real))
        degrade, rng = Degradation(source=camera(first), target=camera(theirs)), np.random.default_rng(number)
        degraded = np.array([degrade(deep, rng) for _ in range(copies)])
        sky = ~ndimage.binary_dilation(Detector()(deep).segmap > 0, iterations=3)
        ratios = np.mean([sky_noise(image, sky) for image in degraded], axis=0) / sky_noise(real, sky)
        ours, cells = simfit.measure(degraded), []
        for letter, name in LETTERS.items():
            difference, scatter = theirs[name] - np.nanmean(ours[name]), np.nanstd(ours[name], ddof=1)
            scores.append([difference / theirs[f"{name}_err"], difference / scatter])
            cells.append(f"{letter} {scores[-1][0]:+.1f} ({scores[-1][1]:+.1f})")
        print(f"{number}: noise over the real image's {ratios[0]:.3f} per pixel, {ratios[1]:.3f} in 5 x 5 px")
        print("   ", "  ".join(cells), f"  flux {theirs['flux'] / np.mean(ours['flux']) - 1:+.0%}")
    for limit in (1, 2, 3):
        print(
            f"within {limit}: {{}} ({{}}) of {len(scores)}".format(*np.sum(np.abs(scores) <= limit, axis=0))
        )


def trend(repeats=1000):
    """Measured mocks, with redshifts drawn afresh so that there is no trend."""
    experiment = load(EXPERIMENTS / "depth_bias.yaml", BiasExperiment)
    study = BiasStudy.prepare(experiment, ForwardModel.from_experiment(experiment), 1)
    table = simfit.measure(
        np.array([study.galaxies.pixels[row].image for row in range(1500)]), statistics=list("MID")
    )
    rng, edges = np.random.default_rng(0), np.linspace(0, 3, 16)
    print("share of trendless surveys with p < 0.05: ours (with the bins taken as independent)")
    for scatter in (0.0, 0.05, 0.15):
        p_values = np.zeros((repeats, 3, 2))
        for repeat in range(repeats):
            z = rng.permutation(study.galaxies.redshifts)
            shares = Shares.of(z, scatter * (1 + z), edges)
            for i, letter in enumerate("MID"):
                bins, slope = binned_trend(np.array(table[LETTERS[letter]]), shares)
                fit, covariance = np.polyfit(bins["redshift"], bins["mean"], 1, w=1 / bins["error"], cov=True)
                p_values[repeat, i] = (
                    slope.p_value,
                    2 * stats.t.sf(abs(fit[0]) / covariance[0, 0] ** 0.5, len(bins) - 2),
                )
        rates = zip("MID", np.mean(p_values < 0.05, axis=0), strict=True)
        print(
            f"  sigma = {scatter:.2f} (1 + z): "
            + "  ".join(f"{name} {ours:.3f} ({naive:.3f})" for name, (ours, naive) in rates)
        )


def fresh_mocks(path, folder, files):
    """The median bias that the corrections leave in mocks of another seed."""
    experiment = load(path, BiasExperiment).model_copy(update={"seed": 2})
    for view in BiasStudy.prepare(experiment, ForwardModel.from_experiment(experiment), None).views(None)[1:]:
        models = Correction.read(folder / next(name for name in files if view.name in files[name])).models
        cells = []
        for name in CORRECTED:
            left = models[name](features(view, name)) - view.before(name)
            change = view.change(name)[np.isfinite(left)]
            error = stats.bootstrap(
                [change], np.median, n_resamples=300, method="basic", rng=0
            ).standard_error
            before, after = np.median(change), np.nanmedian(left)
            cells.append(
                f"{name[:4]} {before:+.4f} +- {error:.4f} -> {after:+.4f} ({1 - abs(after / before):.0%})"
            )
        print(f"  {view.name:<8}" + "  ".join(cells))


def shipped(name, peer):
    path = EXPERIMENTS / f"{name}_bias.yaml"
    with tempfile.TemporaryDirectory() as scratch:
        taken, memory = run_simfit(
            "bias", path, "-o", f"{scratch}/out", env={**os.environ, "SIMFIT_CACHE": f"{scratch}/cache"}
        )
        summary = json.loads(Path(scratch, "out", "summary.json").read_text())
        print(f"{path.name}: {taken:.0f} s, {taken / peer:.2f} of statmorph's, {memory:.2f} GB")
        fractions = {(row["condition"], row["method"]): row for row in summary["merger_fractions"]}
        for condition in summary["conditions"]:
            fit, truth = (fractions[condition["condition"], method] for method in ("fit", "truth"))
            error = (fit["hi68"] - fit["lo68"]) / 2
            print(
                f"  {condition['condition']:<8}depth {condition['depth']:.2f}: fit "
                f"{fit['fraction']:.3f} +- {error:.3f}, "
                f"truth {truth['fraction']:.3f}, {(fit['fraction'] - truth['fraction']) / error:+.1f} sigma"
            )
        print("median bias of fresh mocks, before and after correction (share removed)")
        fresh_mocks(path, Path(scratch, "out"), summary["corrections"])


def main():
    parts = sys.argv[1:] or ["candels", "trend", "depth", "redshift"]
    for part in (candels, trend):
        if part.__name__ in parts:
            part()
    if studies := [name for name in ("depth", "redshift") if name in parts]:
        peer = 2000 * one_mock()
        for name in studies:
            shipped(name, peer)


if __name__ == "__main__":
    main()
