"""A network's hidden layers as a setting."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveInt


def _read_widths(value: Any) -> Any:
    """Commas separate a policy's settings, so widths are written 32-64-128."""
    return str(value).split("-") if isinstance(value, str | int) else value


Layers = Annotated[tuple[PositiveInt, ...], BeforeValidator(_read_widths)]
