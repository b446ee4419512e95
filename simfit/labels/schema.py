"""The schemas of the experiment files of `simfit classify` and `simfit annotators`."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ..config.experiment import InstrumentSettings, ModelSettings, Observed, Selection
from ..config.settings import Count, File, Positive, Schema, one_of
from ..morphology.engine import Settings
from ..morphology.stages import FOOTPRINTS
from ..survey.blends import WHOLE
from ..survey.detection import Detector
from .methods import METHODS

FRACTIONS = {"raw": "fraction", "weighted": "weighted_fraction", "debiased": "debiased"}
"""The suffix of each kind of fraction in a Galaxy Zoo 2 catalogue."""


def _text(value: Any) -> Any:
    """YAML reads yes and no as truth values, and 814 as a number."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value) if isinstance(value, int | float) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: tuple) -> tuple:
    return tuple(dict.fromkeys(values))


Text = Annotated[str, BeforeValidator(_text)]
Several = BeforeValidator(_listed)
Distinct = AfterValidator(_distinct)
Names = Annotated[tuple[Text, ...], Several, Distinct]
MethodName = Annotated[str, one_of(METHODS)]
Footprint = Annotated[str, one_of(FOOTPRINTS)]
Eta = Annotated[float, Field(gt=0, lt=1)]
Quantile = Annotated[float, Field(ge=0, le=1)]
Smoothing = Annotated[float, Field(ge=0, le=50)]
Counts = Annotated[tuple[Annotated[Count, Field(ge=1, le=10**9)], ...], Several, Distinct]


def _total(value: Any) -> Any:
    """A number, or the columns that are summed; ``a + b`` is a way to list them."""
    if isinstance(value, bool | list | tuple):
        return tuple(map(str, map(_text, _listed(value))))
    try:
        number = float(value)
    except TypeError, ValueError:
        return tuple(name.strip() for name in str(value).split("+"))
    if not 0 < number < math.inf:
        raise ValueError("must be a number above 0, a column or a list of columns")
    return number


Total = Annotated[float | tuple[str, ...], BeforeValidator(_total)]


class SampleSettings(Observed, frozen=True):
    table: File | None = Field(default=None, description="Statistics or features, in place of images")
    id: Text | None = Field(default=None, description="That table's id column, if it has an unusual name")
    segmap: File | None = Field(default=None, description="Labels; without them, sources are detected")
    fwhm: Positive | None = Field(
        default=None,
        description="The PSF's width in arcseconds, for the model to record; by default the header's",
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.images, self.table, self.mock)) != 1:
            raise ValueError("give one of 'images', 'table' and 'mock'")
        if not self.images and (extra := self.model_fields_set - {"table", "id", "mock", "stamp_size"}):
            raise ValueError(f"{min(extra)!r} goes with 'images'")
        return self


class Measuring(Schema, frozen=True):
    footprint: Footprint = Field(
        default=Settings.footprint,
        description="Where M, I and D are measured: segment, quantile or statmorph",
    )
    eta: Eta = Field(
        default=Settings.eta, description="Surface-brightness ratio that ends a quantile footprint"
    )
    blend: Quantile = Field(default=Settings.blend, description="Quantile that a clump must reach to join it")
    smoothing: Smoothing = Field(
        default=Settings.smoothing, description="Sigma in pixels of the smoothing before I and D"
    )
    threshold: Positive = Field(default=Detector.threshold, description="Detection threshold, in sigmas")
    min_area: int = Field(default=Detector.min_area, ge=1, description="Fewest pixels in a detection")
    contrast: Quantile = Field(
        default=WHOLE,
        description="Share of the flux from which a branch is deblended; 1 for never",
    )


class Question(Schema, frozen=True):
    columns: Names = Field(
        min_length=1, description="Votes in favour; a vote in any of several columns counts"
    )
    estimate: Annotated[str, one_of(("mean", "low", "high"))] | None = Field(
        default=None,
        description="Of several columns' union: low, high or mean; by default high, their sum, unless they overlap",
    )
    answers: Names = Field(default=(), description="For a column of words: those that are votes in favour")
    total: Total | None = Field(default=None, description="In place of votes.total")


def _as_question(value: Any) -> Any:
    return value if isinstance(value, Mapping) else {"columns": value}


class Voting(Schema, frozen=True):
    table: File | None = Field(default=None, description="The votes, if they are not in observed.table")
    id: Text | None = Field(default=None, description="Its id column, if it has an unusual name")
    annotator: Text | None = Field(
        default=None, description="Its annotator column, if it has a row per annotator and galaxy"
    )
    total: Total | None = Field(
        default=None, description="What counts are out of: a column, several to be summed, or one number"
    )
    questions: dict[Text, Annotated[Question, BeforeValidator(_as_question)]] = Field(
        default={}, description="Each question's column or columns; by default every column is a question"
    )
    simulated_annotators: Count = Field(
        default=5, ge=1, le=1000, description="For a mock survey, how many annotators are simulated"
    )

    @field_validator("questions", mode="before")
    @classmethod
    def _named_after_columns(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping) else {str(name): name for name in _listed(given)}


class Zoo(Schema, frozen=True):
    catalog: File | None = Field(default=None, description="A Galaxy Zoo 2 catalogue, or Kaggle's solutions")
    mapping: File | None = Field(default=None, description="gz2_filename_mapping.csv, which names the images")
    tree: File | None = Field(default=None, description="A decision tree, in place of Galaxy Zoo 2's")
    tasks: Names = Field(default=(), description="Tasks by number or name; by default all in the catalogue")
    fractions: Annotated[tuple[Annotated[str, one_of(FRACTIONS)], ...], Several, Distinct] = Field(
        default=(), description="raw, weighted or debiased; by default the first that the catalogue has"
    )
    agreement: Annotated[tuple[Annotated[float, Field(ge=0.5, le=1)], ...], Several, Distinct] = Field(
        default=(0.5, 0.6, 0.7, 0.8, 0.9, 0.95), min_length=1, description="Thresholds for clean samples"
    )
    min_votes: Count = Field(default=1, ge=1, description="Fewest votes on a task, where counts are given")
    fewest: Count = Field(default=20, ge=10, description="Fewest galaxies per class that are scored")
    most: Count = Field(default=2000, ge=10, description="Most galaxies per class that are used")


class Classifying(Schema, frozen=True):
    methods: Annotated[tuple[MethodName, ...], Several, Distinct] = Field(
        default=(),
        description=f"Of {', '.join(METHODS)}; the first is saved. By default forest; for zoo, image and wndchrm",
    )
    sets: dict[Text, Annotated[Names, Field(min_length=1)]] = Field(
        default={}, description="Named sets of columns or letters; the first serves everything else"
    )
    splits: Count | None = Field(
        default=None, ge=2, le=100_000, description="Splits into training and test; 100, or 40 for zoo"
    )
    shuffle: bool = Field(default=False, description="Deal the votes out at random, as a null test")
    label_free: File | None = Field(
        default=None, description="The summary.json of a fit, to set beside the corrected merger fraction"
    )


class Sweeps(Schema, frozen=True):
    smoothing: Annotated[tuple[Smoothing, ...], Several] = Field(default=(), description="Smoothing scales")
    footprint: Annotated[tuple[Footprint, ...], Several] = Field(default=(), description="Footprints")
    eta: Annotated[tuple[Eta, ...], Several] = Field(default=(), description="Quantile footprints' eta")
    blend: Annotated[tuple[Quantile, ...], Several] = Field(default=(), description="And their blend")
    band: dict[Text, File] = Field(
        default={}, description="Other bands by name, each given as observed.images or observed.table is"
    )


class Consistency(Schema, frozen=True):
    statistic: Text = Field(default="M", description="The statistic that votes are compared at")
    size: Text = Field(default="size", description="The column of sizes")
    signal: Text = Field(default="sn_median", description="The column of signal-to-noise ratios")
    size_cut: float | None = Field(default=None, description="Between small and large; by default the median")
    signal_cut: float | None = Field(default=None, description="Between faint and bright; likewise")


class Resampling(Schema, frozen=True):
    draw: Annotated[str, one_of(("binomial", "annotators"))] = Field(
        default="binomial", description="binomial votes from each fraction, or subsets of the annotators"
    )
    counts: Counts = Field(default=(), description="Numbers of annotators; by default up to 43, or to all")
    repeats: Count = Field(default=100, ge=2, le=100_000, description="Draws of the votes")
    change: tuple[Count, Count] | None = Field(
        default=None, description="Two counts to compare; by default the nearest to 11, and the largest"
    )
    tolerance: Positive = Field(default=0.03, description="A fall in risk that is not worth more annotators")
    budgets: Counts | None = Field(
        default=None, description="Totals of votes to share out; by default 1 and 4 per training galaxy"
    )
    method: MethodName = Field(default="forest", description="The method that is refitted")
    statistics: Names = Field(default=(), description="Its columns or letters; by default as for classify")


class Labelled(Schema, frozen=True):
    """What both commands share: galaxies, and votes on them."""

    seed: int = Field(default=0, ge=0, description="Fixes every random number")
    observed: SampleSettings | None = Field(default=None, description="The galaxies")
    instrument: InstrumentSettings | None = Field(default=None, description="For a mock survey, as in a fit")
    selection: Selection = Field(default=Selection(), description="For a mock survey, as in a fit")
    model: ModelSettings = Field(default=ModelSettings(), description="For a mock survey, as in a fit")
    measure: Measuring = Field(default=Measuring(), description="How images are measured")
    votes: Voting = Field(default=Voting(), description="The votes; a mock survey's are simulated")

    @property
    def simulated(self) -> bool:
        return bool(self.observed and self.observed.mock)

    @model_validator(mode="after")
    def _fits_the_sample(self) -> Self:
        given = self.model_fields_set
        if self.simulated and not self.instrument:
            raise ValueError("instrument: is required for a mock survey")
        if not self.simulated and (extra := given & {"instrument", "selection", "model"}):
            raise ValueError(f"{min(extra)}: applies only to a mock survey")
        if self.simulated and (extra := self.votes.model_fields_set - {"simulated_annotators", "questions"}):
            raise ValueError(f"votes.{min(extra)}: a mock survey's votes are simulated")
        if self.observed and self.observed.table and "measure" in given:
            raise ValueError("measure: applies to images, and a table is measured already")
        return self

    def _check_votes(self) -> None:
        if not self.observed:
            raise ValueError("observed: is required")
        if not (self.simulated or self.votes.table or (self.observed.table and self.votes.questions)):
            raise ValueError("votes: give a 'table', or 'questions' that name columns of observed.table")


class Classification(Labelled, frozen=True):
    zoo: Zoo | None = Field(default=None, description="Answers to a decision tree, in place of votes")
    classify: Classifying = Field(default=Classifying(), description="What is trained and how it is scored")
    sweeps: Sweeps = Field(default=Sweeps(), description="Other ways to measure, each scored in turn")
    consistency: Consistency = Field(default=Consistency(), description="The check of the labels")

    @model_validator(mode="after")
    def _one_route(self) -> Self:
        if self.zoo:
            if extra := self.model_fields_set & {"sweeps", "consistency"}:
                raise ValueError(f"{min(extra)}: does not apply to 'zoo'")
            if self.votes.model_fields_set - {"simulated_annotators"}:
                raise ValueError("give 'votes' or 'zoo', not both")
            if self.simulated == bool(self.zoo.catalog) or (self.simulated and self.zoo.tree):
                raise ValueError(
                    "zoo: needs a 'catalog', except for a mock survey, whose votes are simulated"
                )
            if len(self.classify.sets) > 1:
                raise ValueError("classify.sets: 'zoo' takes one set")
            return self
        self._check_votes()
        if self.observed and self.observed.table and (extra := self.sweeps.model_fields_set - {"band"}):
            raise ValueError(
                f"sweeps.{min(extra)}: needs images; list tables measured in other ways under 'band'"
            )
        if self.simulated and self.sweeps.band:
            raise ValueError("sweeps.band: a mock survey has one band")
        return self


class Annotation(Labelled, frozen=True):
    annotators: Resampling = Field(default=Resampling(), description="How votes are drawn again")

    @model_validator(mode="after")
    def _has_votes(self) -> Self:
        self._check_votes()
        return self
