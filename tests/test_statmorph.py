"""Agreement with statmorph 0.7.3 where it is right."""

import warnings

import numpy as np
import pytest
import statmorph
from astropy.io import fits
from scenery import galaxies

import simfit
from simfit.survey.detection import Detector

GAPS = {
    "rpetro_circ": 0.3,
    "rpetro_ellip": 0.3,
    "concentration": 0.03,
    "gini": 0.005,
    "m20": 0.02,
    "intensity": 0.02,
    "deviation": 0.02,
}


class Reference(statmorph.SourceMorphology):
    def _calculate_morphology(self):
        """Leave each statistic until it is asked for."""


def assert_agreement(images, segmaps):
    gaps = []
    for image, segmap in zip(images, segmaps, strict=True):
        ours = simfit.measure(image[None], segmap[None], footprint="statmorph")[0]
        with warnings.catch_warnings(action="ignore"):
            theirs = Reference(image.astype(float), segmap, ours["label"], gain=1e5)
            gaps.append([abs(ours[name] - getattr(theirs, name)) for name in GAPS])
    for (name, allowed), gap in zip(
        GAPS.items(), np.median(np.nan_to_num(gaps, nan=np.inf), axis=0), strict=True
    ):
        assert gap <= allowed, name


def test_mocks():
    assert_agreement(*galaxies(12, seed=5))


@pytest.mark.parametrize(
    ("pattern", "hdu", "step"), [("ceers/f200w/*.fits", 0, 9), ("candels/*/*.fits", 1, 2)]
)
@pytest.mark.slow
def test_real_stamps(data, pattern, hdu, step):
    images = [fits.getdata(path, hdu) for path in sorted(data.glob(pattern))[::step]]
    assert_agreement(images, [Detector()(image).segmap for image in images])
