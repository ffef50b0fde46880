"""A network's hidden layers as a setting."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveInt


def _read_widths(value: Any) -> Any:
    """Commas separate a policy's settings, so widths are written 32-64-128."""
    return str(value).split("-") if isinstance(value, str | int) else value


Layers = Annotated[tuple[PositiveInt, ...], BeforeValidator(_read_widths)]


def weights_in(widths: Sequence[int]) -> int:
    return sum(inputs * outputs for inputs, outputs in pairwise(widths))
