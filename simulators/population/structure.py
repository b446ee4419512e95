"""The kinds, sizes and orientations of ordinary galaxies."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..galaxies import FAMILIES
from . import counts
from .latents import Choice
from .parameters import Parameter, Theta, proposed_share, share
from .parts import Circumstances, Part, Unused, rounded

FACING_BINS = 8
SIZE_STEP, SIZE_LEVELS = 0.08, 81

_TRAITS = {name: np.array([getattr(family, name) for family in FAMILIES]) for name in FAMILIES[0]._fields}
_SHARES = {
    "spheroid_share": share(0.22, "Galaxies that are spheroids"),
    "irregular_share": share(0.12, "Other galaxies that are irregular", falloff=3.0),
    "flat_share": share(0.3, "Discs that are flat-topped or truncated"),
    "bulge_share": share(0.45, "Discs with a bulge"),
    "clumpy_share": share(0.4, "Discs with clumps"),
    "lopsided_share": share(0.35, "Discs and spheroids that are lopsided"),
    "spiral_share": share(0.25, "Discs with spiral arms"),
}
_SIZES = {
    "size_offset": Parameter(
        0.0, (-0.8, 0.8), "log10 of size over the reference relation's", limits=(-1.2, 1.2)
    ),
    "size_scatter": Parameter(0.3, (0.07, 0.5), "Scatter of log10 size", limits=(0.05, 0.6)),
    "size_slope": Parameter(0.0, (-0.15, 0.15), "Change of size_offset per magnitude"),
    "size_evolution": Parameter(
        0.0, (-1.5, 1.5), "At fixed magnitude, sizes go as this power of 1 + z", evolution=True
    ),
}
_PILOT_OFFSET, _PILOT_SCATTER = 0.25, 0.35  # dex: together they span the sizes of any usual selection
_WIDER = 1.1  # a proposal's scatter over the fitted one, which keeps the weights of its tails bounded


def size_context(magnitude: float, redshift: float) -> int:
    return 16 * min(max(round(magnitude), 0), 40) + min(round(math.log1p(redshift) / 0.25), 15)


def size_residual(level: Any) -> Any:
    """log10 of size over `counts.median_radius`, at the middle of a level."""
    return (level - SIZE_LEVELS // 2) * SIZE_STEP


def _family(theta: Theta, context: NDArray, level: NDArray) -> NDArray:
    def share(name: str, present: NDArray) -> NDArray:
        return np.where(present[level], theta[f"{name}_share"], 1 - theta[f"{name}_share"])

    body = _TRAITS["body"]
    lopsided = share("lopsided", _TRAITS["lopsided"])
    disc = share("flat", body == "flat") * lopsided
    for name in ("bulge", "clumpy", "spiral"):
        disc = disc * share(name, _TRAITS[name])
    late = share("irregular", body == "irregular") * np.where(body[level] == "irregular", 1.0, disc)
    return share("spheroid", body == "spheroid") * np.where(body[level] == "spheroid", lopsided, late)


def _size(theta: Theta, context: NDArray, level: NDArray) -> NDArray:
    log_stretch = (0.25 * (context % 16) - math.log1p(counts.PIVOT_REDSHIFT)) / math.log(10)
    terms = np.broadcast_arrays(
        size_residual(level), -1.0, counts.PIVOT_MAGNITUDE - context // 16, -log_stretch
    )
    factors = np.broadcast_arrays(1.0, theta["size_offset"], theta["size_slope"], theta["size_evolution"])
    scatter = np.asarray(theta["size_scatter"], np.float32)
    # One product of small matrices, in single precision: this table is the largest that a bank needs.
    squares = np.square(
        np.column_stack(terms).astype(np.float32) @ np.array(factors, np.float32).reshape(4, -1) / scatter
    )
    chance = np.exp(-0.5 * np.minimum(squares, 150)) * (SIZE_STEP / math.sqrt(2 * math.pi) / scatter)
    return chance if level.ndim > 1 else chance[:, 0]


def _facing(theta: Theta, context: NDArray, level: NDArray) -> NDArray:
    step = np.exp(theta["roundness"] / FACING_BINS)
    return step**level / sum(step**k for k in range(FACING_BINS))


@dataclass(frozen=True)
class Structure(Part):
    parameters: ClassVar = {
        **_SHARES,
        "roundness": Parameter(0.0, (-4.0, 6.0), "Excess of face-on galaxies; 0 for random orientations"),
        **_SIZES,
    }
    latents: ClassVar = {
        "family": Choice(len(FAMILIES), _family),
        "size": Choice(SIZE_LEVELS, _size),
        "facing": Choice(FACING_BINS, _facing),
    }
    variants: ClassVar = {
        "no clumpy discs": {"clumpy_share": 0.0},
        "no irregular galaxies": {"irregular_share": 0.0},
        "no lopsided discs or spheroids": {"lopsided_share": 0.0},
        "no flat-topped discs": {"flat_share": 0.0},
    }

    def pilot(self, index: int) -> dict[str, float]:
        return {
            **self.usual,
            "size_offset": (-1) ** (index + 1) * _PILOT_OFFSET,
            "size_scatter": _PILOT_SCATTER,
        }

    def propose(self, theta: Theta) -> dict[str, float]:
        """Every kind of galaxy keeps a fair share, and sizes a wider scatter."""
        near = {name: theta[name] for name in self.parameters}
        near |= {name: proposed_share(parameter, theta[name]) for name, parameter in _SHARES.items()}
        return rounded({**near, "size_scatter": _WIDER * theta["size_scatter"] + 0.01})

    def unused(self, circumstances: Circumstances) -> dict[str, Unused]:
        unused = super().unused(circumstances)
        if library := circumstances.library:
            for name, value in self.usual.items():
                if name not in _SIZES or library.redshift is not None:
                    unused[name] = Unused(value, "the library's images leave it no part")
        return unused
