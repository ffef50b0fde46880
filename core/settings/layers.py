"""A network's hidden layers as a setting."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveInt


def _read_widths(value: Any) -> Any:
    return re.split("[-,]", str(value)) if isinstance(value, str | int) else value


Layers = Annotated[tuple[PositiveInt, ...], BeforeValidator(_read_widths)]


def weights_in(widths: Sequence[int]) -> int:
    return sum(inputs * outputs for inputs, outputs in pairwise(widths))
