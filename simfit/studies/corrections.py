"""Corrections that take a statistic back to its value at full depth, and their files."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray
from statsmodels.regression.quantile_regression import QuantReg

from ..errors import InputError
from ..io.files import FORMAT, check_format, check_measurement, read_summary, replacing
from ..morphology.columns import COLUMNS
from ..survey.headers import Calibration
from ..survey.quality import Quality
from ..survey.sources import Measurer

FEATURES = ("sn_median", "ellipticity", "sky_sigma", "size", "r50", "rpetro_circ")
"""What a correction knows about a galaxy, beside the statistic itself."""

FEWEST = 150
_FOLDS = 5
_COVERED = 0.99  # of the fitted galaxies have a leverage that is accepted
_RIDGE = 1e-3  # keeps the leverage finite where a feature is constant
_STEPS = 40
_MAX_BYTES = 10**7


def features(columns: Any, name: str) -> NDArray:
    """A row per galaxy, from anything that gives columns by name.

    Biases grow with the noise, so S/N enters as its inverse. The noise and the sizes enter as logarithms.
    """
    signal, ellipticity, *scales = (np.asarray(columns[key], float) for key in FEATURES)
    signal, *scales = (np.where(values > 0, values, np.nan) for values in (signal, *scales))
    return np.column_stack([1 / signal, ellipticity, *np.log(scales), np.asarray(columns[name], float)])


def _terms(rows: NDArray, low: NDArray, high: NDArray) -> NDArray:
    """A full quadratic in the features, each scaled to its range."""
    scaled = (2 * rows - low - high) / np.where(high > low, high - low, 1.0)
    linear = np.column_stack([np.ones(len(rows)), scaled])
    first, second = np.triu_indices(linear.shape[1])
    return linear[:, first] * linear[:, second]


@dataclass(frozen=True)
class MedianChange:
    """The median change of one statistic, as a quadratic in its `features`.

    It answers only within the features' ranges, ``low`` to ``high``, and where the leverage
    ``|terms @ whitening|^2`` is at most 1, which rules out combinations that the fit did not see.
    Corrected values stay within ``bounds``, the range of the values at full depth.
    """

    low: NDArray
    high: NDArray
    whitening: NDArray
    coefficients: NDArray
    bounds: NDArray

    @classmethod
    def fit(cls, rows: NDArray, truth: NDArray) -> Self:
        """By quantile regression."""
        low, high, change = rows.min(axis=0), rows.max(axis=0), rows[:, -1] - truth
        terms = _terms(rows, low, high)
        ridge = _RIDGE * np.eye(terms.shape[1])
        whitening = np.linalg.inv(np.linalg.cholesky(terms.T @ terms + ridge)).T
        whitening /= np.quantile(np.linalg.norm(terms @ whitening, axis=1), _COVERED)
        scale = np.abs(change).mean() or 1.0
        # The steps are enough for the median, and the errors that it warns about are not used.
        with warnings.catch_warnings(action="ignore"):
            coefficients = scale * QuantReg(change / scale, terms).fit(0.5, max_iter=_STEPS).params
        return cls(low, high, whitening, coefficients, np.array([truth.min(), truth.max()]))

    def __call__(self, rows: NDArray) -> NDArray:
        """The corrected values; NaN where that would be extrapolation."""
        inside = np.all((rows >= self.low) & (rows <= self.high), axis=1)
        terms = _terms(np.where(inside[:, None], rows, self.low), self.low, self.high)
        inside &= np.linalg.norm(terms @ self.whitening, axis=1) <= 1
        return np.where(inside, np.clip(rows[:, -1] - terms @ self.coefficients, *self.bounds), np.nan)


def fit_and_hold_out(rows: NDArray, truth: NDArray) -> tuple[MedianChange | None, NDArray]:
    """A model of all the galaxies, and each one's values as corrected by a model that never saw it.

    ``rows`` has shape (conditions, galaxies, features) and ``truth`` (conditions, galaxies).
    """
    known, held_out = np.isfinite(rows).all(axis=-1) & np.isfinite(truth), np.full(truth.shape, np.nan)
    if known.any(axis=0).sum() < FEWEST:
        return None, held_out
    folds = np.cumsum(known.any(axis=0)) % _FOLDS
    for fold in range(_FOLDS):
        fitted, scored = known & (folds != fold), known & (folds == fold)
        held_out[scored] = MedianChange.fit(rows[fitted], truth[fitted])(rows[scored])
    return MedianChange.fit(rows[known], truth[known]), held_out


def measuring_options(measurer: Measurer) -> dict[str, Any]:
    """The options of `simfit measure` that change what a statistic means."""
    options = {**asdict(measurer.settings), **asdict(measurer.detector)}
    return {key: value for key, value in options.items() if key not in ("columns", "sky", "sigma")}


@dataclass(frozen=True, kw_only=True)
class Correction:
    """Models for images of one PSF, pixel scale and redshift, as seen under ``conditions``.

    ``zero_point`` gives the units of the noise that the models know; None if those are the images' own.
    """

    conditions: list[str]
    reference: str
    pixel_scale: float
    fwhm: float
    zero_point: float | None
    options: dict[str, Any]
    models: Mapping[str, MedianChange]

    def write(self, path: Path) -> None:
        content = {"format": FORMAT, "kind": "correction", "features": FEATURES, **asdict(self)}
        with replacing(path) as partial:
            partial.write_text(json.dumps(content, default=np.ndarray.tolist) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> Self:
        """``path`` is a correction's file, or a study's folder if that holds only one."""
        try:
            if path.is_dir():
                if len(names := read_summary(path)["corrections"]) != 1:
                    choices = f"; name one of {', '.join(names)}" if names else ""
                    raise InputError(f"{path} holds {len(names)} corrections{choices}")
                path /= next(iter(names))
            with path.open("rb") as file:
                content = json.loads(file.read(_MAX_BYTES))
            check_format(content["format"], path)
            options = {"measurement": 1, **content["options"]}
            check_measurement(options["measurement"], path)
            models = {
                name: MedianChange(**{key: np.array(value, float) for key, value in model.items()})
                for name, model in content["models"].items()
                if COLUMNS[name]
            }
            for model in models.values():
                model(np.zeros((1, len(FEATURES) + 1)))  # fails if the arrays do not fit together
            return cls(
                conditions=list(content["conditions"]),
                reference=str(content["reference"]),
                pixel_scale=float(content["pixel_scale"]),
                fwhm=float(content["fwhm"]),
                zero_point=content.get("zero_point") and float(content["zero_point"]),
                options=options,
                models=models,
            )
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a correction as simfit bias writes them") from error

    def check(self, calibrations: Sequence[Calibration], noise: float, name: str) -> list[str]:
        """Refuse images of another pixel scale or PSF, or whose typical ``noise`` is outside the range fitted."""
        model, place = next(iter(self.models.values())), FEATURES.index("sky_sigma")
        own = Calibration(pixel_scale=self.pixel_scale, fwhm=self.fwhm, zero_point=self.zero_point)
        quality = Quality.of([own], np.exp([model.low[place], model.high[place]]), trim=False)
        return quality.check(Quality.of(calibrations, [noise]), name, "the correction")

    def prepare(self, measurer: Measurer) -> Measurer:
        """Refuse options unlike those that were fitted, and add the columns that the models need."""
        measurer = replace(
            measurer, settings=replace(measurer.settings, measurement=self.options["measurement"])
        )
        for key, value in measuring_options(measurer).items():
            if value != self.options.get(key):
                raise InputError(
                    f"the correction was fitted with --{key.replace('_', '-')} {self.options.get(key)}, not {value}"
                )
        if not self.models.keys() & set(measurer.settings.columns):
            raise InputError(
                f"the correction is for {', '.join(self.models)}; ask for one of these statistics"
            )
        columns = tuple(dict.fromkeys([*measurer.settings.columns, *FEATURES]))
        return replace(measurer, settings=replace(measurer.settings, columns=columns))

    def apply(self, table: Table, calibrations: Sequence[Calibration], source: str) -> list[str]:
        """Put ``<name>_corrected`` beside each statistic of a measured table, and return any warnings.

        ``calibrations`` has each row's header.
        """
        refused, inputs = np.zeros(len(table), bool), dict(table.columns)
        noise = np.asarray(table["sky_sigma"])
        doubts = self.check(
            calibrations, np.median(noise[noise > 0]) if (noise > 0).any() else np.nan, source
        )
        shifts = np.array([one.zero_point for one in calibrations], float) - np.float64(self.zero_point)
        inputs["sky_sigma"] = noise * 10 ** (-0.4 * np.nan_to_num(shifts))
        for name in (name for name in self.models if name in table.colnames):
            values = self.models[name](features(inputs, name))
            about = f"{name} corrected to {self.reference}; NaN outside the range that was fitted"
            column = Column(values, f"{name}_corrected", unit=table[name].unit, description=about)
            table.add_column(column, table.colnames.index(name) + 1)
            refused |= np.isnan(values) & np.isfinite(table[name])
        beyond = f"{refused.sum():,} sources lie outside the correction's range for a statistic, and get NaN there."
        return doubts + [beyond] * bool(refused.any())
