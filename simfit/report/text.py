"""Numbers and tables as people read them."""

import math
from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table in columns, between empty lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return (
        "\n" + "\n".join("   ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows) + "\n"
    )


def number(value: float | None, form: str) -> str:
    """A dash where there is no value."""
    return "-" if value is None or not math.isfinite(value) else format(value, form)


def p_value(value: float | None) -> str:
    return "< 1e-10" if value is not None and value < 1e-10 else number(value, ".2g")
