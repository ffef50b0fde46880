"""Declaring settings once, and building them from flags, TOML, `name:key=value` or keywords."""

import dataclasses
import functools
import inspect
import json
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, dataclass_transform

import pydantic

from ..errors import SettingError, unknown

T = TypeVar("T")

_SHORT = reprlib.Repr()
_SHORT.maxstring = 200
_CONFIG = pydantic.ConfigDict(
    extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that converts and checks its fields."""
    return pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=_CONFIG)  # pyright: ignore[reportReturnType]


def option(default: Any, description: str, **bounds: Any) -> Any:
    """A field of a `settings` class, with its help text and bounds such as `ge=0`."""
    return pydantic.Field(default, description=description, **bounds)


def options_of(cls: Any) -> dict[str, Any]:
    """The fields of a `settings` class, each with `.default`, `.description` and `.annotation`."""
    return dict(getattr(cls, "__pydantic_fields__", {}))


def values_of(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def build(factory: Callable[..., T], values: Mapping[str, Any]) -> T:
    """Call `factory(**values)`, turning a bad name or value into a one-line error."""
    _refuse_unknown(factory, values)
    try:
        return factory(**values)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if not problem["loc"]:
            raise SettingError(f"{reason}.") from None
        name = str(problem["loc"][0])
        raise SettingError(f"Bad value {_SHORT.repr(values.get(name))} for {name}: {reason}.") from None


def configured(plugin: Any, values: Mapping[str, Any]) -> Any:
    """An instance of a class, or a function with its keywords filled in."""
    if isinstance(plugin, type):
        return build(plugin, values)
    if not values:
        return plugin
    _refuse_unknown(plugin, values)
    parameters = inspect.signature(plugin).parameters
    for name, value in values.items():
        if (
            isinstance(value, str)
            and name in parameters
            and isinstance(parameters[name].default, int | float)
        ):
            raise SettingError(f"Bad value {value!r} for {name}: it must be a number.")
    return functools.partial(plugin, **values)


def given_for(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that the `settings` class declares."""
    return {name: values[name] for name in options_of(cls) if name in values}


def build_each(values: Mapping[str, Any], *classes: type) -> list[Any]:
    """Deal keywords out to the `settings` classes that declare them, and build each class."""
    known = [name for cls in classes for name in options_of(cls)]
    for name in values.keys() - known:
        raise unknown("setting", name, known)
    return [build(cls, given_for(cls, values)) for cls in classes]


def parse_pairs(text: str) -> dict[str, Any]:
    """Read `a=1,b=two`. Numbers, true, false and null are converted; other values stay text."""
    pairs: dict[str, Any] = {}
    for pair in filter(str.strip, text.split(",")):
        # Split at the last sign: Yahoo has tickers such as GC=F.
        name, _, value = (part.strip() for part in pair.rpartition("="))
        if not name or not value:
            raise SettingError(f"Expected NAME=VALUE, not '{pair}'.")
        if name in pairs:
            raise SettingError(f"'{name}' is given twice in '{text}'.")
        try:
            pairs[name] = json.loads(value.lower())
        except ValueError:
            pairs[name] = value
    return pairs


def _refuse_unknown(function: Callable[..., Any], values: Mapping[str, Any]) -> None:
    if hasattr(function, "__pydantic_fields__"):  # Its signature is not there until it is first built.
        known = options_of(function)
    else:
        known = inspect.signature(function).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
            return
    for name in values.keys() - known.keys():
        raise unknown("setting", name, known)
