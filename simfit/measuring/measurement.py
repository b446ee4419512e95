"""`simfit.measure`: arrays in, a table of statistics out."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from astropy import units
from astropy.table import Column, Table
from numpy.typing import ArrayLike, NDArray

from .. import __version__
from ..errors import InputError
from ..morphology import columns
from ..morphology.engine import Planes, Settings
from ..morphology.jit import ENGINE
from ..parallel import Workers
from ..survey.blends import WHOLE
from ..survey.detection import Detector
from ..survey.headers import Calibration
from ..survey.masks import check_mask
from ..survey.quality import Quality
from ..survey.sources import Measured, Measurer

_ALWAYS = ("xc_centroid", "yc_centroid", "flux")
_NOT_RESAMPLED = ("sky_level", "sky_sigma", "sky_correlation", "size", "sn_per_pixel", "sn_median")


def measure(
    image: ArrayLike,
    segmap: ArrayLike | None = None,
    *,
    mask: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    statistics: Iterable[str] | None = None,
    workers: Workers = None,
    sky: float | None = None,
    footprint: str = "segment",
    eta: float = 0.2,
    blend: float = 0.9,
    smoothing: float = 1.0,
    threshold: float = Detector.threshold,
    min_area: int = Detector.min_area,
    contrast: float | None = None,
    central: bool = False,
    zero_point: float | None = None,
    errors: int = 0,
    seed: int = 0,
) -> Table:
    """Measure the morphology of the sources in an image or in a stack of stamps.

    Parameters
    ----------
    image
        Shape (ny, nx), for a row per label; or (n, ny, nx), for a row per stamp's central source.
        NaN and zero padding are missing data. No argument is modified.
    segmap
        Whole-number labels in the image's shape, 0 for sky. Without one, sources are detected.
    mask
        True where pixels are to be ignored.
    sigma
        The noise per pixel: a number, or a map. By default it is measured from the sky around each source.
    statistics
        Column names, or the letters M, I, D, C, A, S, G and M20. Only these are computed; by default all.
    workers
        A number of threads or an Executor; by default a thread per core.
    sky
        The sky level to subtract. By default a level and a slope are subtracted where they are significant.
    footprint
        Where M, I and D are measured: ``"segment"``, the ``"quantile"`` footprint of Freeman et al.
        (2013), or ``"statmorph"``'s variant of it.
    eta, blend
        The quantile footprint ends where the surface brightness is ``eta`` of its mean, and takes in the
        clumps that reach the ``blend`` quantile of the segment's pixels.
    smoothing
        Sigma in pixels of the Gaussian applied before I and D.
    threshold, min_area
        Without a segmap, a source is ``min_area`` pixels or more above ``threshold`` times the filtered noise.
    contrast
        The share of a source's flux from which a branch is deblended. By default it is 0.05 for an image, and 1
        for stamps, which keeps a merging pair whole.
    central
        Measure only the source at the image's centre, as for a stamp.
    zero_point
        Adds AB magnitudes.
    errors, seed
        Adds a column ``<name>_err`` for each statistic, from this many noise realisations.

    Returns
    -------
    Table
        What cannot be measured is NaN, and the ``flags`` column names the reason.

    Examples
    --------
    >>> y, x = np.indices((64, 64)) - 31.5
    >>> image = 100 * np.exp(-(x**2 + y**2) / 32) + np.random.default_rng(0).normal(size=(64, 64))
    >>> round(float(measure(image)["r50"][0]), 1)  # pixels; a Gaussian has half of its light within 1.18 sigma
    4.7
    """
    unit = getattr(image, "unit", None)
    if np.ma.is_masked(image):
        mask = np.ma.getmaskarray(image) | (False if mask is None else np.asarray(mask, bool))  # type: ignore[arg-type]
    if isinstance(sigma, units.Quantity) and unit is not None:
        sigma = sigma.to_value(unit)
    pixels = np.asarray(image)
    if pixels.ndim > 3 and 1 in pixels.shape[:-2]:  # as radio images have
        pixels = pixels.squeeze(tuple(axis for axis, side in enumerate(pixels.shape[:-2]) if side == 1))
    if pixels.ndim not in (2, 3) or 0 in pixels.shape[-2:] or pixels.dtype.kind not in "iuf":
        raise InputError(
            f"image must be numbers of shape (ny, nx) or (n, ny, nx), not {pixels.dtype} of shape {pixels.shape}"
        )
    level = float(sigma) if sigma is not None and np.ndim(sigma) == 0 else None  # type: ignore[arg-type]
    others = {"segmap": segmap, "mask": mask, "sigma": sigma if level is None else None}
    planes = Planes(pixels, **{name: _like(pixels, plane, name) for name, plane in others.items()})
    if planes.mask is not None and planes.segmap is None:
        check_mask(pixels, planes.mask, "mask")
    if central and pixels.ndim == 2:
        planes, pixels = planes[None], pixels[None]
    measurer = make_measurer(
        statistics,
        make_detector(threshold, min_area, contrast, targets=pixels.ndim == 3),
        errors,
        seed,
        workers,
        footprint=footprint,
        eta=eta,
        blend=blend,
        smoothing=smoothing,
        sky=sky,
        sigma=level,
    )
    measured = measurer.image(planes) if pixels.ndim == 2 else measurer.stack(planes.__getitem__, len(pixels))
    return tabulate(measured, measurer, [Calibration(unit=unit, zero_point=zero_point)])


def _like(image: NDArray, plane: ArrayLike | None, name: str) -> NDArray | None:
    if plane is None:
        return None
    plane = np.asarray(plane.data if type(plane).__name__ == "SegmentationImage" else plane)  # type: ignore[union-attr]
    if plane.ndim > image.ndim and plane.size == image.size and plane.shape[-2:] == image.shape[-2:]:
        plane = plane.reshape(image.shape)
    if plane.shape not in (image.shape, image.shape[-2:]):
        raise InputError(f"{name} has shape {plane.shape}, but the image has shape {image.shape}")
    return np.broadcast_to(plane, image.shape)


def make_detector(threshold: float, min_area: int, contrast: float | None, *, targets: bool) -> Detector:
    """By default, pairs are kept whole where stamps or a catalogue name the ``targets``."""
    usual = WHOLE if targets else Detector.contrast
    return Detector(threshold=threshold, min_area=min_area, contrast=usual if contrast is None else contrast)


def make_measurer(
    statistics: Iterable[str] | None,
    detector: Detector,
    errors: int,
    seed: int,
    workers: Workers,
    **settings: Any,
) -> Measurer:
    """A `Measurer` for users' choices, with any that are wrong raised as `InputError`."""
    if errors < 0 or errors == 1:
        raise InputError(f"errors must be 0, or at least 2 noise realisations, not {errors}")
    try:
        names = tuple(dict.fromkeys([*_ALWAYS, *columns.resolve(statistics)]))
        return Measurer(
            settings=Settings(columns=names, **settings),
            detector=detector,
            resamples=errors,
            seed=seed,
            workers=workers,
        )
    except ValueError as error:
        raise InputError(str(error)) from error


def flag_columns(bits: NDArray) -> list[Column]:
    values, inverse = np.unique(bits, return_inverse=True)
    names = np.array([columns.flag_names(value) for value in values], str)[inverse]
    return [
        Column(bits, "flag", unit="", description="The flags as bits; 0 when there are none"),
        Column(names, "flags", unit="", description="Why values are missing or in doubt, joined by |"),
    ]


def tabulate(measured: Measured, measurer: Measurer, calibrations: Sequence[Calibration]) -> Table:
    """The columns that were asked for, with units and descriptions. There is a calibration per row, or one for all."""
    unit = found.pop() if len(found := {one.unit for one in calibrations}) == 1 else None
    zero_point = np.array([one.zero_point for one in calibrations], float)
    out = [
        Column(
            measured.labels,
            "label",
            unit="",
            description="The source's label in the segmap; 0 if none was found",
        )
    ]
    for name in measurer.settings.columns:
        column = columns.COLUMNS[name]
        its_unit = (unit or "") if column.unit == columns.FLUX else column.unit
        out.append(Column(measured.rows[name], name, unit=its_unit, description=column.description))
        if measurer.resamples and name not in _NOT_RESAMPLED:
            about = f"Standard deviation of {name} over {measurer.resamples} noise realisations"
            out.append(Column(measured.errors[name], f"{name}_err", unit=its_unit, description=about))
        if name == "flux" and np.isfinite(zero_point).any():
            flux = np.where(measured.rows["flux"] > 0, measured.rows["flux"], np.nan)
            out.append(
                Column(
                    zero_point - 2.5 * np.log10(flux),
                    "magnitude",
                    unit="mag",
                    description="AB magnitude of flux",
                )
            )
    settings = {
        key: value
        for key, value in asdict(measurer.settings).items()
        if key != "columns" and value is not None
    }
    meta = {"simfit": __version__, "engine": ENGINE, **settings, **asdict(measurer.detector)}
    meta |= Quality.of(calibrations, measured.rows["sky_sigma"]).meta
    return Table([*out, *flag_columns(measured.rows["flag"])], meta=meta)
