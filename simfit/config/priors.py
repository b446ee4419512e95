"""An experiment's priors: their schema, their checks against a model's parameters, and their distributions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator
from scipy import stats

from simulators.population.parameters import Parameter

from ..errors import InputError
from ..inference.priors import Priors
from .settings import Positive, PositiveRange, Range, Schema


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
        {"loguniform": "log_uniform", "log-uniform": "log_uniform"}.get(key, key): item
        for key, item in value.items()
    }


GivenPrior = Annotated[Prior, BeforeValidator(_as_prior)]


def fixed_values(given: Mapping[str, Prior]) -> dict[str, float]:
    return {name: prior.fixed for name, prior in given.items() if prior.fixed is not None}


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
        return {**self.fixed, **dict(zip(self.priors.names, theta.T, strict=True))}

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
