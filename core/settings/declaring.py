"""Declaring settings once, and building them from flags, TOML, `name:key=value` or keywords.

A setting is a field of a `@settings` class. Its annotation gives the type and bounds, and the docstring below
it gives the help.
"""

import copy
import dataclasses
import functools
import inspect
import json
import reprlib
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import is_dataclass
from typing import Any, Literal, TypeVar, dataclass_transform, get_args, get_origin

import pydantic

from ..errors import FLAG_VALUES, SettingError, flag, unknown

T = TypeVar("T")

_SHORT = reprlib.Repr()
_SHORT.maxstring = 200
_CONFIG = pydantic.ConfigDict(
    extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
def settings(cls: type[T], *, decorated: bool = True) -> type[T]:
    """Make `cls` a frozen dataclass that converts and checks its fields.

    A subclass needs no decorator to add a setting or change a default.
    """
    own, old = dict(inspect.get_annotations(cls)), dataclasses.fields(cls) if is_dataclass(cls) else ()
    # In a user's class, an attribute with no default or a mutable one is state, not a setting.
    if not decorated:
        own = {name: kind for name, kind in own.items() if isinstance(vars(cls).get(name, []), Hashable)}
    for field in [one for one in old if getattr(cls, one.name, one.default) is not one.default]:
        own.setdefault(name := field.name, field.type)
        default = getattr(cls, name)
        fresh = dataclasses.field(default_factory=functools.partial(copy.deepcopy, default))
        setattr(cls, name, default if isinstance(default, Hashable) else fresh)
    cls.__annotations__ = own
    cls.__new__ = staticmethod(_new)  # pyright: ignore[reportAttributeAccessIssue]
    made: Any = pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=_CONFIG)
    for name, field in made.__pydantic_fields__.items():
        literals = [
            kind for kind in (field.annotation, *get_args(field.annotation)) if get_origin(kind) is Literal
        ]
        FLAG_VALUES.setdefault(name, True if field.annotation is bool else sum(map(get_args, literals), ()))
    return made


def _new(cls: type[T], *_: Any, **__: Any) -> T:
    return object.__new__(_declared(cls))


@functools.cache
def _declared(cls: type[T]) -> type[T]:
    """The class, made a `settings` class of its own if it is a plain subclass of one. It is not frozen."""
    plain = hasattr(cls, "__pydantic_fields__") and "__init__" not in vars(cls)
    if plain and not any(map(has_own_init, map(_declared, cls.__bases__))):
        settings(cls, decorated=False).__setattr__ = object.__setattr__  # pyright: ignore[reportAttributeAccessIssue]
    return cls


def has_own_init(cls: type) -> bool:
    """Whether a user's `__init__` may take what its fields do not show."""
    return cls.__init__ is not object.__init__ and not getattr(cls.__init__, "__module__", "").startswith(
        "pydantic"
    )


def with_values(instance: T, **changes: Any) -> T:
    """A copy with these settings, unchecked. `dataclasses.replace` would lose what a user's `__init__` has set."""
    vars(changed := copy.copy(instance)).update(changes)
    return changed


def stored_as(kind: Any) -> Any:
    """For `Annotated`: callers may pass the annotated type, which is checked and kept as `kind`."""
    return pydantic.GetPydanticSchema(lambda _, handler: handler.generate_schema(kind))


@functools.cache
def options_of(cls: Any) -> dict[str, dataclasses.Field[Any]]:
    """The fields of a `settings` class; none for any other."""
    fields = dataclasses.fields(_declared(cls)) if hasattr(cls, "__dataclass_fields__") else ()
    return {field.name: field for field in fields}


def values_of(instance: Any) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in options_of(type(instance))}


def as_pairs(values: Mapping[str, Any]) -> str:
    """The values that are set, for a reader."""
    text = functools.partial(json.dumps, ensure_ascii=False, default=lambda thing: type(thing).__name__)
    return ", ".join(f"{name}={text(value)}" for name, value in values.items() if value is not None)


def given_for(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that the `settings` class declares."""
    return {name: values[name] for name in options_of(cls) if name in values}


def build(factory: Callable[..., T], values: Mapping[str, Any], *, as_flags: bool = False) -> T:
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
        shown = flag(name) if as_flags else name
        raise SettingError(f"Bad value {_SHORT.repr(values.get(name))} for {shown}: {reason}.") from None


def configured(plugin: Any, values: Mapping[str, Any], *, builds: bool = True) -> Any:
    """An instance of a class, or a function with its keywords filled in."""
    if builds and isinstance(plugin, type):
        return build(plugin, values)
    if not values:
        return plugin
    _refuse_unknown(plugin, values)
    parameters = inspect.signature(plugin).parameters
    for name in values.keys() & parameters.keys():
        if isinstance(values[name], str) and isinstance(parameters[name].default, int | float):
            raise SettingError(f"Bad value {values[name]!r} for {name}: it must be a number.")
    return functools.partial(plugin, **values)


def resolve(given: Mapping[str, Any], stored: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The one order of precedence: what the user gave, else what the saved runs agree on, else the default.

    `stored` has each run's values by its label. A setting that nobody has is left out.
    """
    agreed: dict[str, tuple[str, Any]] = {}
    for label, values in stored.items():
        for name in sorted(values.keys() - given.keys()):
            other, value = agreed.setdefault(name, (label, values[name]))
            if other != label and value != values[name]:
                raise SettingError(
                    f"The runs disagree: {other} has {name} {value!s:.200}, and {label} has {values[name]!s:.200}. "
                    f"Settle it with {flag(name)}."
                )
    return {name: value for name, (_, value) in agreed.items()} | dict(given)


def _refuse_unknown(function: Any, values: Mapping[str, Any]) -> None:
    known: Collection[str] = options_of(function) if isinstance(function, type) else ()
    # pydantic's signature is not there until the class is first built.
    if not known or has_own_init(function):
        known = parameters = inspect.signature(function.__init__ if known else function).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return
    for name in values.keys() - set(known):
        raise unknown("setting", name, known)
