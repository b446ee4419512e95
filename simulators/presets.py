"""Instruments at the depths of well-known surveys. docs/simulators.md gives the sources."""

from .instruments import AnalyticPSF, Depth, Instrument

# pixel scale, zero point, FWHM; limiting magnitude, its aperture's radius, its sigma; gain
# Zero points and gains are in the units of the survey's public images. Published figures often need converting:
# a FWHM here includes the pixel and any resampling, and a depth has no aperture correction.
_TABLE = {
    "hst-wfc3-f160w": (0.06, 25.9463, 0.18, 27.4, 0.17, 5, 3000),
    "hst-wfc3-f160w-wide": (0.06, 25.9463, 0.18, 27.4, 0.17, 5, 3000),
    "hst-wfc3-f160w-deep": (0.06, 25.9463, 0.18, 28.2, 0.17, 5, 13_000),
    "hst-wfc3-f160w-hudf": (0.06, 25.9463, 0.18, 29.7, 0.17, 5, 150_000),
    "hst-wfc3-f125w": (0.06, 26.2303, 0.17, 27.6, 0.17, 5, 2000),
    "hst-wfc3-f125w-wide": (0.06, 26.2303, 0.17, 27.6, 0.17, 5, 2000),
    "hst-wfc3-f125w-deep": (0.06, 26.2303, 0.17, 28.3, 0.17, 5, 11_000),
    "hst-wfc3-f125w-hudf": (0.06, 26.2303, 0.17, 29.7, 0.17, 5, 95_000),
    "hst-acs-f814w": (0.03, 25.94, 0.095, 27.6, 0.12, 5, 2000),
    "jwst-nircam-f150w": (0.03, 28.0865, 0.07, 29.0, 0.1, 5, 2500),
    "jwst-nircam-f200w": (0.03, 28.0865, 0.08, 29.2, 0.1, 5, 3000),
    "jwst-nircam-f444w": (0.03, 28.0865, 0.16, 29.2, 0.1, 5, 3000),
    "euclid-vis": (0.1, 24.6, 0.19, 25.6, 0.65, 10, 7800),
    "rubin-r": (0.2, 31.4, 0.81, 25.3, 5.642, 3, 330),  # 30.3 mag/arcsec^2 over 100 arcsec^2
    "roman-f158": (0.11, 26.32, 0.17, 26.4, 0.2, 5, 640),
    "sdss-r": (0.396, 22.5, 1.32, 22.7, 1.32, 5, 950),
}

PRESETS = {
    name: Instrument(
        pixel_scale=pixel_scale,
        zero_point=zero_point,
        psf=AnalyticPSF(fwhm=fwhm),
        depth=Depth(magnitude=magnitude, radius=radius, sigma=sigma),
        gain=gain,
    )
    for name, (pixel_scale, zero_point, fwhm, magnitude, radius, sigma, gain) in _TABLE.items()
}

_UNITS = {"jwst": "MJy / sr", "rubin": "nJy", "sdss": "nmgy", "euclid": "adu / s"}
UNITS = {name: _UNITS.get(name.partition("-")[0], "electron / s") for name in PRESETS}
"""The unit that each preset's zero point and gain are for."""
