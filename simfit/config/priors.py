"""An experiment's priors: their schema, their checks against a model's parameters, and their distributions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator
from scipy import stats

from simulators.population.laws import LAWS, MOST_BINS, Binned
from simulators.population.model import Population
from simulators.population.parameters import Parameter
from simulators.population.parts import Circumstances

from ..errors import InputError
from ..inference.priors import Priors
from .settings import Positive, PositiveRange, Range, Schema, unknown_key


class Prior(Schema, frozen=True):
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

    @property
    def span(self) -> tuple[float, float]:
        """The values that must make sense: the range, or else the mean or the one value."""
        centre = self.normal[0] if self.normal else self.fixed or 0.0
        return self.uniform or self.log_uniform or (centre, centre)


def _as_prior(value: Any) -> Any:
    if isinstance(value, Prior):
        return value
    if not isinstance(value, Mapping):
        if isinstance(value, list):
            raise ValueError(
                "must be a number, or one of {uniform: [low, high]}, {log_uniform: [low, high]} "
                "and {normal: [mean, sigma]}"
            )
        return {"fixed": value}
    return {
        "log_uniform" if key in ("loguniform", "log-uniform") else key: item for key, item in value.items()
    }


GivenPrior = Annotated[Prior, BeforeValidator(_as_prior)]


def fixed_values(given: Mapping[str, Prior]) -> dict[str, float]:
    return {name: prior.fixed for name, prior in given.items() if prior.fixed is not None}


def check_spans(population: Population, key: str, spans: Mapping[str, tuple[float, float]]) -> None:
    """Refuse a parameter that the model lacks, or a range of values that leaves its limits."""
    for name, (low, high) in spans.items():
        if name not in population.parameters:
            if any(name in law.parameters for law in (*LAWS.values(), Binned(tuple(range(MOST_BINS + 1))))):
                has = ", ".join(population.law.parameters)
                raise ValueError(f"{key}.{name}: with this 'model.evolution', f(z) has {has}")
            raise ValueError(f"{key}: {unknown_key(name, population.parameters)}")
        least, most = population.parameters[name].limits
        if low < least or high > most:
            raise ValueError(f"{key}: {name} must stay within [{least:g}, {most:g}]")


def implied_values(
    population: Population, given: Mapping[str, Prior], circumstances: Circumstances
) -> dict[str, float]:
    """The parameters that a fit cannot speak of, at values that do no harm.

    A prior on one is refused, unless it fixes that value or the usual one, which asks for nothing.
    """
    unused = population.unused(circumstances)
    for name, (value, reason) in unused.items():
        if name in given and given[name].fixed not in (value, population.usual[name]):
            raise InputError(f"parameters.{name} cannot be used here, since {reason}; remove it")
    return {name: value for name, (value, _) in unused.items()}


@dataclass(frozen=True)
class Parameters:
    """The free parameters' priors, and the values of the rest."""

    priors: Priors
    fixed: dict[str, float]

    @classmethod
    def from_priors(
        cls, declared: Mapping[str, Parameter | None], given: Mapping[str, Prior], implied: dict[str, float]
    ) -> Self:
        """``declared`` are the model's, with None for those of a user's simulator, which have no default.

        ``implied`` fixes the parameters that the data or the model leave no room for.
        """
        fixed = {name: value for name, value in fixed_values(given).items() if name in declared} | implied
        free = {
            name: _distribution(given.get(name), one) for name, one in declared.items() if name not in fixed
        }
        if not free:
            raise InputError("parameters: every one is fixed, so there is nothing to fit")
        return cls(Priors(free), fixed)

    def named(self, theta: NDArray) -> dict[str, Any]:
        """Every parameter by name, from free values of shape (parameters,) or (k, parameters)."""
        return self.fixed | dict(
            zip(self.priors.names, theta.T if theta.ndim > 1 else theta.tolist(), strict=True)
        )

    def free(self, named: dict[str, float]) -> NDArray:
        """The inverse of `named`."""
        return np.array([named[name] for name in self.priors.names])


def _distribution(prior: Prior | None, parameter: Parameter | None) -> Any:
    if prior and prior.log_uniform:
        return stats.loguniform(*prior.log_uniform)
    if prior and prior.normal:
        (mean, sigma), limits = prior.normal, parameter.limits if parameter else (-math.inf, math.inf)
        return stats.truncnorm(*((limit - mean) / sigma for limit in limits), mean, sigma)
    if prior and prior.uniform:
        return stats.uniform(prior.uniform[0], prior.uniform[1] - prior.uniform[0])
    assert parameter is not None
    return stats.beta(1, parameter.falloff, parameter.prior[0], parameter.prior[1] - parameter.prior[0])
