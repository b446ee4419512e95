"""A user's own merger law or other part of the model: loading it, trying it, and sending it to workers."""

import copy
import hashlib
import pickle
import sys
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from simulators.custom import IMPORTED, one_line, searching
from simulators.population.laws import MergerLaw
from simulators.population.parameters import Parameter
from simulators.population.parts import Packed, Part

from .imports import Imports, fresh_function

_TAKEN = "merger_fraction", "merger_rate_per_gyr", "chain", "draw"  # by results
_REDSHIFTS = np.array([[0.0], [0.5], [1.0], [3.0], [10.0]])


def own_part[Kind: Part](given: Any, kind: type[Kind], folder: Path) -> Kind:
    """A part from its class, an instance, or the ``module:name`` of either, sought in ``folder`` first."""
    source = None
    if isinstance(given, str):
        given, source = _import(given, folder)
    try:
        part = given() if isinstance(given, type) and issubclass(given, kind) else given
        if not isinstance(part, kind) or isinstance(part, MergerLaw) != (kind is MergerLaw):
            raise TypeError(f"it is not a subclass of simulators.{kind.__name__} for this key")
        if part.packed or type(part).__module__.startswith("simulators."):
            return part
        _try(part)
        part = copy.copy(part)
        object.__setattr__(part, "packed", _pack(part, folder, source))
    except Exception as error:
        raise ValueError(f"cannot use {name_of(given)}: {one_line(error)}") from error
    return part


def name_of(part: Any) -> str:
    """``module:name`` of a part's class, for summaries and messages."""
    named = part if hasattr(part, "__qualname__") else type(part)
    return f"{named.__module__}:{named.__qualname__}"


def _import(name: str, folder: Path) -> tuple[Any, bytes]:
    """The object, imported afresh, and what identifies its source."""
    IMPORTED.forget()
    function, imports = fresh_function(name, folder)
    try:
        return function.resolve(), name.encode() + imports.fingerprint()
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot import {name}: {one_line(error)}") from error


def _pack(part: Part, folder: Path, source: bytes | None) -> Packed:
    """The part with the user's code inside it, since a worker may hold an older import of that code, or none."""
    with searching(folder):
        own = Imports(type(part).__module__.partition(".")[0]).own
    names = (own.keys() & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        content = cloudpickle.dumps(part, pickle.HIGHEST_PROTOCOL)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return Packed(content, hashlib.sha256(source or content).hexdigest())


def _try(part: Part) -> None:
    """Call a part as a fit will, with one set of parameters and with several, before any long work."""
    for name, parameter in part.parameters.items():
        if not isinstance(parameter, Parameter) or not name.isidentifier() or name in _TAKEN:
            raise TypeError(
                f"{name!r} must be a simulators.Parameter, with a plain name that results do not use"
            )
    several = {name: np.array([one.along(0.3), one.along(0.7)]) for name, one in part.parameters.items()}
    if isinstance(part, MergerLaw):
        if part.latents:
            raise TypeError("a merger law takes no latents")
        for theta in (part.usual, several):
            fraction = part.fraction(theta, _REDSHIFTS) + np.zeros((len(_REDSHIFTS), 2))
            if np.isnan(fraction).any():
                raise ValueError("its fraction is NaN at some redshift from 0 to 10")
        return
    if part.parameters and not part.latents:
        raise TypeError("its parameters can act only through latents, and it has none")
