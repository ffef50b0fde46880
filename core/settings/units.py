"""Rates as people type them: 2% is read, and a number that is almost surely in another unit is refused."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tomli_w
from pydantic import BeforeValidator, WrapValidator

from .specs import parse_pairs


class Stated(float):
    """A number whose unit is beyond doubt, as when it was typed with a percent sign."""


class Unit(NamedTuple):
    one_percent: float
    is_slip: Callable[[float], bool] = lambda largest: False
    advice: str = ""
    by_asset: bool = True

    def validator(self) -> WrapValidator:
        """For a setting that is one number, or one for each asset."""

        def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
            value = _each(self.read, as_mapping(value) if self.by_asset else value)
            checked = handler(value)
            if any(isinstance(number, Stated) for number in _numbers(value)):
                return _each(Stated, checked)
            if self._has_slip(checked):
                raise ValueError(self.advice)
            return checked

        return WrapValidator(validate)

    def beyond_doubt(self, value: Any) -> Any:
        """The value in a form that is not taken for a slip when it is read again."""
        return (
            _each(lambda number: f"{number / self.one_percent!r}%", value) if self._has_slip(value) else value
        )

    def _has_slip(self, value: Any) -> bool:
        return bool(numbers := _numbers(value)) and self.is_slip(max(map(abs, numbers)))

    def read(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            number = float(value.strip().removesuffix("%"))
        except ValueError:
            return value  # A ticker or a file, or else an error that pydantic words.
        return Stated(f"{number * self.one_percent:.15g}") if "%" in value else number


WEIGHT = Unit(0.01)
ANNUAL_RATE = Unit(
    0.01,
    lambda largest: largest >= 0.25,
    "It is a fraction a year, so write 0.02 for 2%. Write a rate of 25% or more with its percent sign",
    by_asset=False,
)
COST = Unit(
    100,
    lambda largest: 0 < largest < 0.1,
    "It is in basis points, so write 10 for 0.1%. Write a cost below 0.1 bp in percent, as in 0.0005%",
)


def _read_money(value: Any) -> Any:
    """50M, $1.5B or 1,000,000. A comma that does not part thousands is left to be refused."""
    pattern = r"[$€£]?(-?(?:\d{1,3}(?:,\d{3}){2,}|\d+)(?:\.\d+)?) ?([kmb]?)"
    if not (isinstance(value, str) and (match := re.fullmatch(pattern, value.strip().lower()))):
        return value
    return float(match[1].replace(",", "")) * 1000 ** " kmb".index(match[2] or " ")


MONEY = BeforeValidator(_read_money)


def share_up_to(most: float) -> WrapValidator:
    """For a single fraction, of which a larger one is surely in percent."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        if abs((share := handler(WEIGHT.read(value))) or 0) > most:
            raise ValueError(f"It is a fraction of up to {most:g}, so write 0.05 or 5%")
        return share

    return WrapValidator(validate)


def with_units(terms: Mapping[str, Any]) -> dict[str, Any]:
    """Terms that were accepted once, in a form that is accepted again."""
    units = {"cost_bps": COST, "cash_rate": ANNUAL_RATE, "borrow_fee": ANNUAL_RATE}
    return {
        name: units[name].beyond_doubt(value) if name in units else value for name, value in terms.items()
    }


def as_mapping(value: Any) -> Any:
    if isinstance(value, str):
        return parse_pairs(value) if "=" in value else value
    return value.to_dict() if hasattr(value, "to_dict") else value


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    return [function(item) for item in value] if isinstance(value, list | tuple) else function(value)


def _numbers(value: Any) -> list[float]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, int | float)]


def as_toml(values: Mapping[str, Any]) -> str:
    """The settings that are set, as a file for `--config`."""
    return tomli_w.dumps({name: value for name, value in with_units(values).items() if value is not None})


def format_1_cash_unit(stated: str | None) -> str | None:
    """Runs and studies of format 1 store no unit. The `stated` one, if they could have read their series in it."""
    return stated if stated in ("fraction", "prices") else None
