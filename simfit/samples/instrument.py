"""A fit's instrument: the experiment's values, then the images' header, then the preset."""

import math
from dataclasses import replace

from astropy import units

from simulators.instruments import AnalyticPSF, Depth, ImagePSF, Instrument
from simulators.presets import PRESETS, UNITS

from ..config import experiment as schema
from ..errors import InputError
from ..survey.headers import Calibration
from ..survey.images import open_image
from ..survey.naming import find_images, is_bitmap
from ..survey.psfs import read_psf
from ..survey.tables import read_table


def resolve_instrument(given: schema.InstrumentSettings, observed: schema.Observed) -> Instrument:
    """Images are checked against it as they are opened."""
    preset, header = PRESETS.get(given.preset or ""), _header(observed)
    scale = given.pixel_scale or (preset.pixel_scale if preset else header.pixel_scale)
    if not scale:
        raise _missing("'pixel_scale'")
    zero_point = header.zero_point_at(scale) if given.zero_point is None else given.zero_point
    if zero_point is None:
        zero_point = _preset_zero_point(given.preset, scale, header)
    instrument = Instrument(
        pixel_scale=scale, zero_point=zero_point, psf=_psf(given, header, scale), depth=math.nan
    )
    if preset:
        # A galaxy gives the same electrons whatever unit they are counted in.
        gain = preset.gain and preset.gain * preset.flux(zero_point)
        instrument = replace(
            instrument, depth=preset.depth, noise_correlation=preset.noise_correlation, gain=gain
        )
    fields = given.model_dump(include={"noise_correlation", "gain"}, exclude_none=True)
    if given.depth:
        fields["depth"] = Depth(
            magnitude=given.depth.magnitude, radius=given.depth.radius_arcsec, sigma=given.depth.sigma
        )
    elif given.pixel_noise is not None:
        fields["depth"] = given.pixel_noise
    return replace(instrument, **fields)


def _missing(keys: str) -> InputError:
    return InputError(f"instrument: give a 'preset' ({', '.join(PRESETS)}), or {keys}, which no header gives")


def _header(observed: schema.Observed) -> Calibration:
    """The first image's; for a measured catalogue, what its images had."""
    if observed.images:
        if pictures := list(filter(is_bitmap, paths := find_images(observed.images))):
            raise InputError(
                f"{pictures[0]} is a picture, whose grey levels are not fluxes; mocks need FITS images"
            )
        return open_image(paths[0], observed.hdu, pixels=False).calibration
    meta = read_table(observed.catalog).meta if observed.catalog else {}
    return Calibration(pixel_scale=meta.get("pixel_scale"), zero_point=meta.get("zero_point"))


def _preset_zero_point(name: str | None, scale: float, header: Calibration) -> float:
    """The preset's, carried over to this pixel scale and to the header's unit."""
    if not name:
        raise _missing("'zero_point'")
    preset, unit = PRESETS[name], units.Unit(UNITS[name])
    is_physical = Calibration(unit=unit).zero_point_at(scale) is not None
    if header.unit is None:
        per_area = unit.is_equivalent("Jy / sr")
        return preset.zero_point - per_area * 5 * math.log10(scale / preset.pixel_scale)
    if is_physical or not header.exposure:
        raise InputError(
            f"instrument.zero_point is needed: the images are in {header.unit} with no zero point in their header, "
            f"and the preset's is for {unit}"
        )
    return preset.zero_point + 2.5 * math.log10(header.exposure)


def _psf(given: schema.InstrumentSettings, header: Calibration, scale: float) -> AnalyticPSF | ImagePSF:
    if given.psf:
        return read_psf(given.psf, scale, given.psf_pixel_scale, given.psf_has_pixel)
    if not (fwhm := given.fwhm or (PRESETS[given.preset].psf.fwhm if given.preset else header.fwhm)):
        raise _missing("'fwhm' or 'psf'")
    return AnalyticPSF(fwhm=fwhm, model=given.psf_model)  # type: ignore[arg-type]
