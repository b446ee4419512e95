"""The schema of a bias study's experiment file: a fit's, with a section ``bias``."""

import itertools
import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from simulators.presets import PRESETS

from ..config.experiment import Experiment
from ..config.settings import File, Positive, Schema, one_of
from ..morphology.columns import COLUMNS, FLUX, LETTERS, resolve
from ..morphology.stages import FOOTPRINTS

MAX_CONDITIONS = 40
FULL_DEPTH = "full depth"

TOLERANCES = dict(zip(LETTERS.values(), (4.0, 0.05, 0.03, 0.15, 0.02, 0.02, 0.02, 0.07), strict=True))
"""About a fifth of each statistic's scatter among CANDELS galaxies; of M's, among mocks. S takes A's."""

METHODS = {
    "gini_m20": "G-M20 cut",
    "asymmetry": "A > 0.35",
    "classifier": "Classifier",
    "fit": "Fit",
}
"""Ways to count mergers."""

_WORDS = {
    "preset": "{}",
    "redshift": "z = {:g}",
    "fwhm": 'FWHM {:g}"',
    "pixel_scale": '{:g}" pixels',
    "exposure_ks": "{:g} ks",
    "shallower_by": "{:g} mag shallower",
    "pixel_noise": "noise {:g}",
    "k_correction": "K = {:g}",
}


class Condition(Schema, frozen=True):
    name: Annotated[str, BeforeValidator(str)] | None = Field(
        default=None, description="Its name in tables and figures; by default made from its values"
    )
    exposure_ks: Positive | None = Field(default=None, description="A shorter exposure")
    shallower_by: float | None = Field(default=None, ge=0, le=15, description="Magnitudes of depth to lose")
    pixel_noise: Positive | None = Field(default=None, description="The noise per pixel to reach")
    fwhm: Positive | None = Field(default=None, description="A wider PSF of the same shape, in arcseconds")
    pixel_scale: Positive | None = Field(default=None, description="Larger pixels, in arcseconds")
    preset: Annotated[str, one_of(PRESETS)] | None = Field(
        default=None, description="Another instrument, with its pixels, PSF and depth"
    )
    redshift: Positive | None = Field(default=None, le=30, description="The redshift to move galaxies to")
    k_correction: float | None = Field(
        default=None, ge=-15, le=15, description="Magnitudes that they lose there by band shifting"
    )
    images: File | None = Field(
        default=None, description="Real, shallower images of the same galaxies, in place of degraded ones"
    )
    hdu: int | str | None = Field(default=None, description="Their science HDU, if not observed.hdu")
    mask: File | None = Field(default=None, description="Non-zero where their pixels are to be ignored")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set
        depths = [key for key in ("exposure_ks", "shallower_by", "pixel_noise", "images") if key in given]
        for first, second in (
            depths[:2] if len(depths) > 1 else ("images", "redshift"),
            ("preset", "exposure_ks"),
        ):
            if {first, second} <= given:
                raise ValueError(f"give {first!r} or {second!r}, not both")
        for key, needed in (("k_correction", "redshift"), ("hdu", "images"), ("mask", "images")):
            if key in given and needed not in given:
                raise ValueError(f"{key!r} goes with {needed!r}")
        if not given - {"name"}:
            raise ValueError(f"a condition needs one of {', '.join([*_WORDS][:-1])} and images")
        return self

    @property
    def label(self) -> str:
        words = [
            form.format(value) for key, form in _WORDS.items() if (value := getattr(self, key)) is not None
        ]
        return self.name or ", ".join(["shallow images"] * bool(self.images) + words)

    @property
    def resolution(self) -> tuple | None:
        """What the condition changes besides the depth; None if nothing."""
        changes = self.preset, self.redshift, self.fwhm, self.pixel_scale
        return changes if any(changes) else None


def _as_grid(given: Any) -> Any:
    """Each entry once for every combination of the values that it lists."""
    if not isinstance(given, list | Mapping):
        return given
    conditions: list[dict] = []
    for entry in given if isinstance(given, list) else [given]:
        if not isinstance(entry, Mapping):
            raise ValueError("each must hold keys and values, such as {shallower_by: [1, 2]}")
        axes = [value if isinstance(value, list) else [value] for value in entry.values()]
        if len(conditions) + math.prod(map(len, axes)) > MAX_CONDITIONS:
            raise ValueError(f"the limit is {MAX_CONDITIONS} conditions")
        conditions += [dict(zip(entry, values, strict=True)) for values in itertools.product(*axes)]
    return conditions


class Bias(Schema, frozen=True):
    conditions: Annotated[tuple[Condition, ...], BeforeValidator(_as_grid)] = Field(
        default=tuple(Condition(shallower_by=step) for step in (0.5, 1.0, 1.5, 2.0)),
        min_length=1,
        description="How the galaxies are seen again; lists within an entry make a grid",
    )
    exposure_ks: Positive | None = Field(default=None, description="The exposure at full depth")
    redshift: Positive | None = Field(
        default=None, le=30, description="One redshift for all the galaxies, in place of their own"
    )
    luminosity_evolution: float = Field(
        default=0.0, ge=-10, le=10, description="A moved galaxy's luminosity goes as this power of 1 + z"
    )
    statistics: tuple[str, ...] = Field(
        default=tuple(TOLERANCES), min_length=1, description="Columns or letters to study"
    )
    tolerance: dict[str, Positive] = Field(
        default={}, description="The mean change up to which a statistic is reliable; the eight have defaults"
    )
    footprint: Annotated[str, one_of(FOOTPRINTS)] = Field(
        default="segment", description="Where M, I and D are measured: segment, quantile or statmorph"
    )
    smoothing: float = Field(
        default=1.0, ge=0, le=50, description="Sigma in pixels of the smoothing before I and D"
    )
    merger_fractions: tuple[Annotated[str, one_of(METHODS)], ...] = Field(
        default=tuple(METHODS), description="Ways to count mergers at each condition; fit takes the longest"
    )

    @field_validator("statistics")
    @classmethod
    def _of_shape(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        for name in (names := resolve(given)):
            if COLUMNS[name].unit in (FLUX, "rad") or name.startswith(("xc_", "yc_", "sky_", "sn_")):
                raise ValueError(f"{name} is not a measure of size or shape")
        return tuple(names)

    @field_validator("tolerance")
    @classmethod
    def _by_column(cls, given: dict[str, float]) -> dict[str, float]:
        return {resolve([name])[0]: value for name, value in given.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if absent := [name for name in self.statistics if name not in TOLERANCES | self.tolerance]:
            raise ValueError(f"{absent[0]} has no default tolerance; give one under 'tolerance'")
        if not self.exposure_ks and any(condition.exposure_ks for condition in self.conditions):
            raise ValueError(
                "conditions with 'exposure_ks' need bias.exposure_ks, the exposure at full depth"
            )
        names = [self.label, *(condition.label for condition in self.conditions)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two conditions are called {repeated[0]!r}; give each its own 'name'")
        return self

    @property
    def label(self) -> str:
        """The name of the galaxies as they were first seen."""
        if self.redshift and any(condition.redshift for condition in self.conditions):
            return _WORDS["redshift"].format(self.redshift)
        return _WORDS["exposure_ks"].format(self.exposure_ks) if self.exposure_ks else FULL_DEPTH

    @property
    def tolerances(self) -> dict[str, float]:
        return {name: (TOLERANCES | self.tolerance)[name] for name in self.statistics}


class BiasExperiment(Experiment, frozen=True):
    bias: Bias = Field(default=Bias(), description="The conditions to study, and how")

    @model_validator(mode="after")
    def _has_pixels(self) -> Self:
        if not (self.observed.images or self.observed.mock):
            raise ValueError("observed: a bias study needs pixels, so give 'images' or 'mock'")
        if self.model.simulator:
            raise ValueError("model.simulator: write its images with simfit simulate, and study those")
        if self.observed.mock and any(condition.images for condition in self.bias.conditions):
            raise ValueError("bias.conditions: 'images' goes with observed.images, not with a mock survey")
        return self

    @property
    def mock_redshift(self) -> float | None:
        return self.bias.redshift

    def without_evolution(self) -> Self:
        """The same with one merger fraction at every redshift, and with the sky simulated."""
        population = self.model.population
        evolving = {name for name, parameter in population.parameters.items() if parameter.evolution}
        changes = {
            "sky": "simulated",
            "mergers": self.model.mergers.model_copy(update={"observability_exponent": 0.0}),
        }
        if not self.is_steady:
            evolving |= population.law.parameters.keys()
            changes |= {"evolution": "constant", "redshift_bins": ()}
        priors = {name: prior for name, prior in self.parameters.items() if name not in evolving}
        return self.with_fit(compare_models=False).model_copy(
            update={"parameters": priors, "model": self.model.model_copy(update=changes)}
        )
