"""The schema of a fit's experiment file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo, field_validator, model_validator

from simulators.population.laws import LAWS, MOST_BINS, Binned, MergerLaw
from simulators.population.mergers import STAGES
from simulators.population.model import Population
from simulators.population.parts import Part
from simulators.presets import PRESETS

from ..density.divergences import DIVERGENCES
from ..morphology.columns import LETTERS
from ..survey.inputs import NOISE_MAPS
from ..survey.targets import FEATURES
from .parts import name_of, own_part
from .priors import GivenPrior, check_spans, fixed_values
from .settings import (
    Count,
    File,
    Positive,
    PositiveRange,
    Range,
    Schema,
    Source,
    folder_of,
    load,
    one_of,
    validate,
)

MAX_TARGETS, MAX_BANK, MAX_STAMP = 1_000_000, 30_000_000, 1024


def _evolution(given: Any, info: ValidationInfo) -> str | MergerLaw:
    if isinstance(given, str) and ":" not in given:
        if given.lower() not in (*LAWS, "binned"):
            raise ValueError(f"{given!r} is not one of {', '.join(LAWS)}, binned, or your own as module:name")
        return given.lower()
    return own_part(given, MergerLaw, folder_of(info))  # type: ignore[type-abstract]


def _part(given: Any, info: ValidationInfo) -> Part:
    return own_part(given, Part, folder_of(info))


_BY_NAME = PlainSerializer(
    lambda given: given if isinstance(given, str) else name_of(given), when_used="json"
)


class MockSurvey(Schema, frozen=True):
    n: Count = Field(ge=1, le=MAX_TARGETS, description="Number of selected targets")
    truth: dict[str, float] = Field(
        default={}, description="True parameters; those left out take their fixed or usual values"
    )


class Observed(Schema, frozen=True):
    names_a_source: ClassVar[bool] = True

    images: File | None = Field(
        default=None, description="A cube, a folder, a glob, a pattern such as stamp_{id}.fits, or mosaics"
    )
    catalog: File | None = Field(
        default=None,
        description="Ids, redshifts and, for mosaics, positions; a fit also takes a fit's catalog.ecsv alone",
    )
    mask: File | None = Field(default=None, description="Non-zero where pixels are to be ignored")
    weight: File | None = Field(default=None, description="Inverse-variance maps")
    rms: File | None = Field(default=None, description="Standard-deviation maps, in place of weight")
    variance: File | None = Field(default=None, description="Variance maps, in place of weight")
    hdu: int | str | None = Field(
        default=None, description="The science HDU, where several could be; :r or :0 for a plane"
    )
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
        if (self.images and self.mock) or (
            self.names_a_source and not (self.images or self.mock or self.catalog)
        ):
            raise ValueError("give either 'images' or 'mock', or a measured 'catalog'")
        if self.mock and self.catalog:
            raise ValueError("a mock survey takes no 'catalog'")
        return self

    @property
    def maps(self) -> dict[str, Path]:
        """Those that were given, by kind."""
        return {kind: path for kind, path in self.files() if kind in ("segmap", "mask", *NOISE_MAPS)}


class InMemory(Observed, frozen=True):
    """The section of an experiment whose galaxies are given as arrays."""

    names_a_source: ClassVar[bool] = False


class DepthSettings(Schema, frozen=True):
    magnitude: float = Field(gt=0, lt=50, description="Limiting AB magnitude")
    radius_arcsec: Positive = Field(le=30, description="Radius of its aperture")
    sigma: Positive = Field(default=5.0, description="Its significance")


class InstrumentSettings(Schema, frozen=True):
    preset: Annotated[str, one_of(PRESETS)] | None = Field(
        default=None, description="Supplies whatever is not given here"
    )
    pixel_scale: Positive | None = Field(
        default=None, description="Arcseconds per pixel; a header that says otherwise is refused"
    )
    zero_point: float | None = Field(
        default=None, description="AB magnitude of one unit of the image; by default the header's"
    )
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
    psf_has_pixel: bool | None = Field(
        default=None,
        description="Whether it includes the blur of a detector pixel; by default as its header shows",
    )
    depth: DepthSettings | None = Field(
        default=None, description="A mock survey's depth; that of images is measured"
    )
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
    def _one_of_each(self) -> Self:
        for first, second in (("depth", "pixel_noise"), ("psf", "fwhm")):
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise ValueError(f"give {first!r} or {second!r}, not both")
        return self


class Selection(Schema, frozen=True):
    magnitude: Range | None = Field(
        default=None, description="Range of measured AB magnitudes; [18, 25] for a mock survey"
    )


class MergerSettings(Schema, frozen=True):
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


class LibrarySettings(Schema, frozen=True):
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


class ModelSettings(Schema, frozen=True):
    neighbours: bool = Field(default=True, description="Whether chance projections are simulated")
    mergers: MergerSettings = Field(default=MergerSettings(), description="What counts as a merger")
    evolution: Annotated[Any, PlainValidator(_evolution), _BY_NAME] = Field(
        default="power_law",
        description="constant, power_law, power_law_exponential, binned, or your own law as module:name",
    )
    parts: tuple[Annotated[Any, PlainValidator(_part), _BY_NAME], ...] = Field(
        default=(), description="Your own additions to the galaxies, each as module:name"
    )
    redshift_bins: tuple[float, ...] = Field(
        default=(), max_length=MOST_BINS + 1, description="Edges of the bins, if binned"
    )
    sky: Annotated[str, one_of(("auto", "simulated", "inserted"))] = Field(
        default="auto",
        description="simulated, inserted into your mosaics, or auto: inserted if they have enough sky",
    )
    library: LibrarySettings | None = Field(
        default=None, description="Images to use in place of parametric galaxies"
    )
    simulator: File | None = Field(
        default=None, description="Your own function, as module:name, in place of all these"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        edges = self.redshift_bins
        if (
            (self.evolution == "binned") != bool(edges)
            or len(edges) == 1
            or sorted(set(edges)) != list(edges)
        ):
            raise ValueError("'evolution: binned' goes with 'redshift_bins', a list of rising edges")
        if self.simulator and (self.library or self.sky == "inserted" or self.evolution != "power_law"):
            raise ValueError(
                "'simulator' makes the whole image, so it takes no 'library', 'sky' or 'evolution'"
            )
        if self.sky == "inserted" and not self.neighbours:
            raise ValueError("'sky: inserted' brings real neighbours, so it needs 'neighbours: true'")
        if self.parts and (self.simulator or self.library):
            raise ValueError(
                "'parts' change simfit's own galaxies, so they go with no 'simulator' or 'library'"
            )
        for law in (self.population.law, *LAWS.values()):  # banks and comparisons of laws use ours
            replace(self.population, law=law).check_names()
        return self

    @property
    def population(self) -> Population:
        """With the usual definition of a merger, since that can depend on the instrument."""
        law = Binned(self.redshift_bins) if self.redshift_bins else self.evolution
        return Population(
            law=LAWS[law] if isinstance(law, str) else law, neighbours=self.neighbours, extras=self.parts
        )


class ComparisonSettings(Schema, frozen=True):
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


Sampler = Literal["smc", "emcee"]


class FitSettings(Schema, frozen=True):
    sampler: Sampler = Field(default="smc", description="smc or emcee")
    direct: bool = Field(
        default=False,
        description="Whether ABC renders every survey afresh, as it does for your own simulator",
    )
    simulations: Count | None = Field(
        default=None,
        ge=1000,
        le=10_000_000,
        description="Surveys that ABC may simulate: 60,000 from the bank, or 2,000 afresh",
    )
    compare_models: bool = Field(
        default=False, description="Whether to weigh the laws for f(z) against each other"
    )
    adjust: bool | Literal["regression", "mixture"] = Field(
        default=True,
        description="ABC's adjustment: regression, mixture, true for the first that holds, or false",
    )
    bank_size: Count | None = Field(
        default=None,
        ge=1000,
        le=MAX_BANK,
        description="Mocks in the bank; by default 30 per target, 20,000 at least, and more if needed",
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.direct and self.sampler == "emcee":
            raise ValueError("emcee needs the bank, so 'direct' and model.simulator need 'sampler: smc'")
        return self

    @property
    def budget(self) -> int:
        return self.simulations or (2000 if self.direct else 60_000)


class Experiment(Schema, frozen=True):
    seed: int = Field(default=0, ge=0, description="Fixes every random number")
    observed: Observed = Field(description="The galaxies to fit")
    instrument: InstrumentSettings = Field(description="How they were observed")
    selection: Selection = Field(default=Selection(), description="Which of them to use")
    model: ModelSettings = Field(default=ModelSettings(), description="What is simulated")
    parameters: dict[str, GivenPrior] = Field(
        default={}, description="Priors; those left out take their defaults"
    )
    comparison: ComparisonSettings = Field(
        default=ComparisonSettings(), description="How samples are compared"
    )
    fit: FitSettings = Field(default=FitSettings(), description="How the posterior is sampled")

    @model_validator(mode="before")
    @classmethod
    def _own_simulator_is_direct(cls, data: Any) -> Any:
        match data:
            case {"model": {"simulator": str() | Path()}} if isinstance(
                fit := data.get("fit") or {}, Mapping
            ):
                return {**data, "fit": {**fit, "direct": True}}
        return data

    @model_validator(mode="after")
    def _parameters_make_sense(self) -> Self:
        truth = self.observed.mock.truth if self.observed.mock else {}
        if self.fit.compare_models and (self.model.simulator or self.comparison.redshift_slices == 1):
            raise ValueError(
                "fit.compare_models needs simfit's own simulator, and at least 2 comparison.redshift_slices"
            )
        if self.fit.adjust == "mixture" and not self.model.simulator:
            raise ValueError(
                "fit.adjust: 'mixture' needs short data sets, as only a model.simulator can give"
            )
        if self.model.simulator:
            free = {name for name, prior in self.parameters.items() if prior.fixed is None}
            if self.observed.mock and (missing := free - truth.keys()):
                raise ValueError(f"observed.mock.truth: needs a value for {', '.join(sorted(missing))}")
            return self
        population = self.model.population
        check_spans(
            population, "observed.mock.truth", {name: (value, value) for name, value in truth.items()}
        )
        check_spans(population, "parameters", {name: prior.span for name, prior in self.parameters.items()})
        return self

    @property
    def true_parameters(self) -> dict[str, float]:
        """Those that its mock surveys are drawn at: as given, else as fixed, else as usual."""
        usual = {} if self.model.simulator else self.model.population.usual
        return (
            usual | fixed_values(self.parameters) | (self.observed.mock.truth if self.observed.mock else {})
        )

    @property
    def mock_redshift(self) -> float | None:
        """One for all the galaxies of its mock survey, in place of the field's."""
        return None

    @property
    def is_steady(self) -> bool:
        """Whether the merger fraction is the same at every redshift."""
        return self.model.population.law.is_steady(fixed_values(self.parameters))

    @property
    def needs_redshifts(self) -> bool:
        evolves = self.fit.compare_models or not (self.is_steady or self.model.simulator)
        return bool(evolves or self.model.mergers.separation_kpc or self.model.mergers.observability_exponent)

    def with_fit(self, **changes: Any) -> Self:
        """A copy with other settings in its ``fit`` section. Those that are None stay as they were."""
        fit = self.fit.model_dump() | {key: value for key, value in changes.items() if value is not None}
        return validate({**dict(self), "fit": fit}, type(self), Path.cwd(), "")


def load_experiment(given: Source) -> Experiment:
    return load(given, Experiment)
