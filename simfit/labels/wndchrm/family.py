"""What a family of features is."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

from numpy.typing import NDArray

from ...morphology.jit import Floats


class FeatureFamily(NamedTuple):
    """``compute`` takes a plane, or its values if ``ordered``, and gives a value for each of ``labels``."""

    name: str
    compute: Callable[[Floats], NDArray]
    labels: list[str]
    ordered: bool = False


def labels(*parts: str | Iterable[object]) -> list[str]:
    """Every combination, the last part changing fastest. A string is a list of words."""
    choices = (part.split() if isinstance(part, str) else part for part in parts)
    return ["_".join(map(str, words)) for words in product(*choices)]


def group(name: str) -> str:
    """The ``family__plane`` of a feature called ``family__plane__value``."""
    return name.rpartition("__")[0]
