"""The schema of a fit's experiment file."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from simulators.mergers import STAGES
from simulators.parameters import BINS, MERGER_LAW, MOST_BINS, PARAMETERS
from simulators.presets import PRESETS

from .density.divergences import DIVERGENCES
from .morphology.columns import LETTERS
from .settings import Count, File, Positive, PositiveRange, Range, Section, check_keys, load, one_of
from .survey.targets import FEATURES

MAX_TARGETS, MAX_BANK, MAX_STAMP = 1_000_000, 30_000_000, 1024


def _check_value(name: str, low: float, high: float) -> None:
    least, most = (PARAMETERS | BINS)[name].limits
    if low < least or high > most:
        raise ValueError(f"{name} must stay within [{least:g}, {most:g}]")


def _check_names(given: Any) -> None:
    check_keys([name for name in given if name not in BINS], PARAMETERS)


class MockSurvey(Section, frozen=True):
    n: Count = Field(ge=1, le=MAX_TARGETS, description="Number of selected targets")
    truth: dict[str, float] = Field(
        default={}, description="True parameters; those left out take their fixed or usual values"
    )

    @field_validator("truth")
    @classmethod
    def _sensible(cls, truth: dict[str, float]) -> dict[str, float]:
        _check_names(truth)
        for name, value in truth.items():
            _check_value(name, value, value)
        return truth


class Observed(Section, frozen=True):
    images: File | None = Field(
        default=None, description="A cube, a folder, a glob, a pattern such as stamp_{id}.fits, or mosaics"
    )
    catalog: File | None = Field(default=None, description="Ids, redshifts and, for mosaics, positions")
    mask: File | None = Field(default=None, description="Non-zero where pixels are to be ignored")
    weight: File | None = Field(default=None, description="Inverse-variance maps")
    rms: File | None = Field(default=None, description="Standard-deviation maps, in place of weight")
    variance: File | None = Field(default=None, description="Variance maps, in place of weight")
    hdu: int | str | None = Field(default=None, description="The science HDU, where several could be")
    mock: MockSurvey | None = Field(
        default=None, description="A mock survey with known truth, in place of images"
    )
    stamp_size: Count | None = Field(
        default=None,
        ge=24,
        le=MAX_STAMP,
        description="Side in pixels of mock surveys' stamps and of those cut from mosaics",
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.images is None) == (self.mock is None):
            raise ValueError("give either 'images' or 'mock'")
        if self.mock and self.catalog:
            raise ValueError("a mock survey takes no 'catalog'")
        return self


class Depth(Section, frozen=True):
    magnitude: float = Field(gt=0, lt=50, description="Limiting AB magnitude")
    radius_arcsec: Positive = Field(le=30, description="Radius of its aperture")
    sigma: Positive = Field(default=5.0, description="Its significance")


class Instrument(Section, frozen=True):
    preset: Annotated[str, one_of(PRESETS)] | None = Field(
        default=None, description="Supplies whatever is not given here"
    )
    pixel_scale: Positive | None = Field(default=None, description="Arcseconds per pixel")
    zero_point: float | None = Field(default=None, description="AB magnitude of one unit of the image")
    fwhm: Positive | None = Field(
        default=None, description="Width in arcseconds of an analytic PSF, pixel included"
    )
    psf_model: Annotated[str, one_of(("moffat", "gaussian", "airy"))] = Field(
        default="moffat", description="moffat (beta 3), gaussian or airy"
    )
    psf: File | None = Field(default=None, description="A FITS image of the PSF, in place of an analytic one")
    psf_pixel_scale: Positive | None = Field(
        default=None, description="Its pixel scale, if not its header's or the instrument's"
    )
    depth: Depth | None = Field(default=None, description="A mock survey's depth; that of images is measured")
    pixel_noise: float | None = Field(
        default=None, ge=0, description="A mock survey's noise per pixel, in place of depth"
    )
    noise_correlation: float | None = Field(
        default=None, ge=0, le=0.9, description="Correlation of a mock survey's adjacent pixels"
    )
    gain: Positive | None = Field(
        default=None, description="Electrons per unit of the image, for sources' shot noise"
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for first, second in (("depth", "pixel_noise"), ("psf", "fwhm")):
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise ValueError(f"give {first!r} or {second!r}, not both")
        if not self.preset and not (
            self.pixel_scale and self.zero_point is not None and (self.fwhm or self.psf)
        ):
            raise ValueError(
                f"give a 'preset' ({', '.join(PRESETS)}), or 'pixel_scale', 'zero_point' and 'fwhm' or 'psf'"
            )
        return self


class Selection(Section, frozen=True):
    magnitude: Range | None = Field(
        default=None, description="Range of measured AB magnitudes; [18, 25] for a mock survey"
    )


class Mergers(Section, frozen=True):
    stages: tuple[Annotated[str, one_of(STAGES)], ...] = Field(
        default=("pair",), min_length=1, description="Stages that count: pair, tidal, post"
    )
    mass_ratio: PositiveRange = Field(
        default=(0.25, 1.0), description="Companion over primary; light is taken to follow mass"
    )
    separation_arcsec: PositiveRange | None = Field(
        default=None, description="Projected separation; by default from 2.5 FWHM to 1.5 arcsec"
    )

    separation_kpc: PositiveRange | None = Field(
        default=None, description="The same in kpc, in the Planck 2018 cosmology"
    )
    observability_gyr: Positive | None = Field(
        default=None, description="Time that a merger counts for; gives the merger rate"
    )
    observability_exponent: float = Field(default=0.0, description="That time goes as this power of 1 + z")

    @model_validator(mode="after")
    def _one_separation(self) -> Self:
        if self.separation_arcsec and self.separation_kpc:
            raise ValueError("give 'separation_arcsec' or 'separation_kpc', not both")
        return self

    @field_validator("mass_ratio")
    @classmethod
    def _at_most_equal(cls, ratios: tuple[float, float]) -> tuple[float, float]:
        if ratios[1] > 1:
            raise ValueError("is the companion's mass over the primary's, so at most 1")
        return ratios


class Library(Section, frozen=True):
    images: File = Field(description="A folder, a glob, or a pattern with {id}")
    table: File | None = Field(
        default=None, description="Ids, with optional columns redshift, merger and pixel_scale"
    )
    hdu: int | str | None = Field(default=None, description="The science HDU, where several could be")
    pixel_scale: Positive | None = Field(
        default=None, description="Arcseconds per pixel, if not in the table or the headers"
    )
    fwhm: float = Field(default=0.0, ge=0, description="Arcseconds of blur that the images already have")
    units: Annotated[str, one_of(("linear", "mag"))] = Field(
        default="linear", description="linear, or mag for magnitudes per area"
    )


class Model(Section, frozen=True):
    neighbours: bool = Field(default=True, description="Whether chance projections are simulated")
    mergers: Mergers = Field(default=Mergers(), description="What counts as a merger")
    evolution: Annotated[str, one_of(("power_law", "power_law_exponential", "binned"))] = Field(
        default="power_law", description="power_law, power_law_exponential or binned"
    )
    redshift_bins: tuple[float, ...] = Field(
        default=(), max_length=MOST_BINS + 1, description="Edges of the bins, if binned"
    )
    sky: Annotated[str, one_of(("auto", "simulated", "inserted"))] = Field(
        default="auto",
        description="simulated, inserted into your mosaics, or auto: inserted if they have enough sky",
    )
    library: Library | None = Field(default=None, description="Images to use in place of parametric galaxies")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        edges = self.redshift_bins
        if (
            (self.evolution == "binned") != bool(edges)
            or len(edges) == 1
            or sorted(set(edges)) != list(edges)
        ):
            raise ValueError("'evolution: binned' goes with 'redshift_bins', a list of rising edges")
        if self.sky == "inserted" and not self.neighbours:
            raise ValueError("'sky: inserted' brings real neighbours, so it needs 'neighbours: true'")
        return self

    @property
    def law(self) -> tuple[str, ...]:
        """The parameters of f(z)."""
        if self.redshift_bins:
            return tuple(BINS)[: len(self.redshift_bins) - 1]
        return MERGER_LAW if self.evolution == "power_law_exponential" else MERGER_LAW[:2]


class Prior(Section, frozen=True):
    uniform: Range | None = Field(default=None, description="[low, high]")
    log_uniform: PositiveRange | None = Field(default=None, description="[low, high]")
    normal: tuple[float, Positive] | None = Field(
        default=None, description="[mean, sigma], cut to the values that make sense"
    )
    fixed: float | None = Field(default=None, description="One value; a bare number means the same")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("must be a number, or one of uniform, log_uniform and normal")
        return self


def _as_prior(value: Any) -> Any:
    if not isinstance(value, Mapping):
        if isinstance(value, list):
            raise ValueError(
                "must be a number, or one of {uniform: [low, high]}, {log_uniform: [low, high]} "
                "and {normal: [mean, sigma]}"
            )
        return {"fixed": value}
    return {
        {"loguniform": "log_uniform", "log-uniform": "log_uniform"}.get(key, key): item
        for key, item in value.items()
    }


class Comparison(Section, frozen=True):
    space: Annotated[str, one_of(("learned", "pca", "statistics"))] = Field(
        default="learned", description="learned, pca or statistics"
    )
    statistics: tuple[str, ...] = Field(
        default=tuple(LETTERS.values()),
        min_length=1,
        description="Columns or letters, for pca and statistics",
    )
    components: int = Field(default=3, ge=1, description="Number of principal components")
    divergence: Annotated[str, one_of(DIVERGENCES)] = Field(
        default="kl", description=f"ABC's distance: {', '.join(DIVERGENCES)}"
    )
    redshift_slices: int = Field(
        default=4, ge=1, le=20, description="Most slices to compare in; each has 30 targets or more"
    )

    @field_validator("statistics")
    @classmethod
    def _measured(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(LETTERS.get(name.upper(), name.lower()) for name in names))
        if unknown := [name for name in names if name not in FEATURES]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join([*LETTERS, *FEATURES])}")
        return names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.space == "pca" and self.components > len(self.statistics):
            raise ValueError(f"'components' can be at most the number of statistics, {len(self.statistics)}")
        if self.space == "learned" and "statistics" in self.model_fields_set:
            raise ValueError("'statistics' needs 'space: statistics' or 'space: pca'")
        return self


class Fit(Section, frozen=True):
    sampler: Literal["smc", "emcee"] = Field(default="smc", description="smc or emcee")
    simulations: Count = Field(
        default=60_000, ge=2000, le=10_000_000, description="Surveys that ABC may simulate from the bank"
    )
    adjust: bool = Field(default=True, description="Whether ABC tries its regression adjustment")
    bank_size: Count | None = Field(
        default=None,
        ge=1000,
        le=MAX_BANK,
        description="Mocks in the bank; by default 30 per target, 20,000 at least, and more if needed",
    )


class Experiment(Section, frozen=True):
    seed: int = Field(default=0, ge=0, description="Fixes every random number")
    observed: Observed = Field(description="The galaxies to fit")
    instrument: Instrument = Field(description="How they were observed")
    selection: Selection = Field(default=Selection(), description="Which of them to use")
    model: Model = Field(default=Model(), description="What is simulated")
    parameters: dict[str, Annotated[Prior, BeforeValidator(_as_prior)]] = Field(
        default={}, description="Priors; those left out take their defaults"
    )
    comparison: Comparison = Field(default=Comparison(), description="How samples are compared")
    fit: Fit = Field(default=Fit(), description="How the posterior is sampled")

    @field_validator("parameters", mode="before")
    @classmethod
    def _known_parameters(cls, given: Any) -> Any:
        _check_names(given if isinstance(given, Mapping) else ())
        return given

    @field_validator("parameters")
    @classmethod
    def _within_limits(cls, priors: dict[str, Prior]) -> dict[str, Prior]:
        for name, prior in priors.items():
            centre = prior.normal[0] if prior.normal else math.nan if prior.fixed is None else prior.fixed
            _check_value(name, *(prior.uniform or prior.log_uniform or (centre, centre)))
        return priors

    @model_validator(mode="after")
    def _law_matches(self) -> Self:
        for name in [*self.parameters, *(self.observed.mock.truth if self.observed.mock else ())]:
            if name in (*MERGER_LAW, *BINS) and name not in self.model.law:
                raise ValueError(
                    f"parameters.{name}: with 'model.evolution: {self.model.evolution}', "
                    f"f(z) has {', '.join(self.model.law)}"
                )
        return self

    @property
    def needs_redshifts(self) -> bool:
        constant = self.model.evolution == "power_law" and self.parameters.get("m") == Prior(fixed=0)
        return not constant or bool(
            self.model.mergers.separation_kpc or self.model.mergers.observability_exponent
        )


def load_experiment(path: Path) -> Experiment:
    return load(path, Experiment)
