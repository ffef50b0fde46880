"""The ranges and choices that `tune` searches."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import SettingError
from ...core.settings import parse_pairs

_RANGE = re.compile(r"(?P<low>[^:,]+?)\.\.(?P<high>[^:,/]+)(?P<log>:log)?")

Space = dict[str, dict[str, Any]]
"""By setting: `low`, `high` and `log`, or `choices`."""


def read_space(space: Mapping[str, Any] | Sequence[str]) -> Space:
    """From `eta=0.001..1:log`, `window=2..30` and `network=shared,flat`, or a mapping to such texts or lists."""
    if not isinstance(space, Mapping):
        parts = [text.partition("=") for text in ([space] if isinstance(space, str) else space)]
        space = {name: values for name, _, values in parts}
        if len(space) < len(parts):
            raise SettingError("A setting is given two ranges.")
    if not space:
        raise SettingError("Say what to search, as in eta=0.001..1:log. `foliogym list` shows the settings.")
    return {name.strip().replace("-", "_"): _dimension(name, values) for name, values in space.items()}


def distributions(space: Space) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    def distribution(dimension: dict[str, Any]) -> Any:
        if "choices" in dimension:
            return CategoricalDistribution(dimension["choices"])
        whole = isinstance(dimension["low"], int) and isinstance(dimension["high"], int)
        return (IntDistribution if whole else FloatDistribution)(**dimension)

    return {name: distribution(dimension) for name, dimension in space.items()}


def _dimension(name: str, values: Any) -> dict[str, Any]:
    if isinstance(values, str) and (match := _RANGE.fullmatch(values.strip())):
        low, high, log = _value(match["low"]), _value(match["high"]), bool(match["log"])
        if (
            not all(type(end) in (int, float) for end in (low, high))
            or not (0 if log else -1e308) < low < high < 1e308
        ):
            raise SettingError(f"The range of {name}, {values}, needs two rising numbers, above 0 for :log.")
        return {"low": low, "high": high, "log": log}
    choices = (
        [_value(text) for text in values.split(",") if text.strip()] if isinstance(values, str) else values
    )
    if (
        not isinstance(choices, list)
        or len(choices) < 2
        or not all(isinstance(choice, str | int | float | None) for choice in choices)
    ):
        raise SettingError(
            f"'{name}' needs a range ({name}=0.01..1, {name}=0.01..1:log) or two choices or more ({name}=1,5,20)."
        )
    return {"choices": choices}


def _value(text: str) -> Any:
    try:
        return int(text) if text.strip().lstrip("+-").isdigit() else float(text)
    except ValueError:
        return parse_pairs(f"value={text}").get("value", text)
