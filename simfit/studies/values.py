"""Numbers that may be missing, for summaries and for people."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table


def plain(value: Any) -> Any:
    """Tables, arrays and numbers as JSON holds them, with None for NaN."""
    if isinstance(value, Table):
        return [plain(dict(row)) for row in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def number(value: float | None, form: str) -> str:
    """A dash where there is no value."""
    return "-" if value is None or not math.isfinite(value) else format(value, form)


def p_value(value: float | None) -> str:
    return "< 1e-10" if value is not None and value < 1e-10 else number(value, ".2g")
