"""From a `settings` class to a function's keywords and help."""

import ast
import functools
import inspect
import itertools
import sys
import textwrap
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, ParamSpec, Self, TypeVar, get_args, get_origin

from ..errors import with_keywords
from .declaring import build, options_of, values_of

P = ParamSpec("P")
T = TypeVar("T")
J = TypeVar("J", bound="Job")


class Job:
    """The base of the `settings` class that holds all arguments of one call, such as `backtest`."""

    given: Mapping[str, Any]
    """Those that the caller gave. Only the others can come from a saved run."""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        job = build(cls, values, as_flags=True)
        object.__setattr__(job, "given", {name: getattr(job, name) for name in values})
        return job

    def part(self, cls: type[T]) -> T:
        """The settings of one base class, such as `Terms`, on their own."""
        values = values_of(self)
        return cls(**{name: values[name] for name in options_of(cls)})


class Described(NamedTuple):
    kind: Any
    default: Any
    help: str
    owner: type
    """The class that declares it."""


def describe_settings(cls: type) -> dict[str, Described]:
    described = {}
    for name, field in options_of(cls).items():
        owners = [base for base in cls.__mro__ if name in inspect.get_annotations(base)]
        texts = (_docstrings(base.__module__).get((base.__name__, name)) for base in owners)
        kind = get_args(field.type)[0] if get_origin(field.type) is Annotated else field.type
        described[name] = Described(kind, field.default, next(filter(None, texts), ""), owners[-1])
    return described


def takes(job: Callable[P, J], passed_on: type | None = None) -> Callable[[Callable[..., T]], Callable[P, T]]:
    """Let callers pass the fields of `job` to a function that takes one such object.

    Editors, type checkers and `help` then show each field as a parameter. If `passed_on` is a base of `job`,
    its fields and all unknown keywords reach the function as they are.
    """
    cls: Any = job
    described, fields = describe_settings(cls), options_of(cls)
    positional = [name for name, field in fields.items() if not field.kw_only]
    own = fields.keys() - options_of(passed_on).keys()

    def decorate(function: Callable[..., T]) -> Any:
        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> T:
            signature.bind(*args, **{name: None for name in keywords if name in positional})
            keywords = dict(zip(positional, args, strict=False)) | keywords
            rest = {name: keywords.pop(name) for name in list(keywords) if passed_on and name not in own}
            # None for the prices, assets or policy leaves them to a saved run.
            unset = [name for name in (*positional, "assets") if keywords.get(name) is None]
            return function(cls.of({name: keywords[name] for name in keywords if name not in unset}), **rest)

        kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
        names = list(dict.fromkeys([*positional, *fields]))
        parameters = [
            inspect.Parameter(
                name,
                kinds[name not in positional],
                default=described[name].default,
                annotation=described[name].kind,
            )
            for name in names
        ]
        signature = inspect.Signature(parameters, return_annotation=function.__annotations__["return"])
        lines = (
            textwrap.fill(
                f"{name}: {with_keywords(described[name].help)}",
                106,
                initial_indent="    ",
                subsequent_indent=" " * 8,
            )
            for name in names
        )
        call.__signature__ = signature  # pyright: ignore[reportAttributeAccessIssue]
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", "\nArgs:", *lines])
        return call

    return decorate


@functools.cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and field. Python itself drops the string below a field."""
    try:
        classes = [
            node
            for node in ast.parse(inspect.getsource(sys.modules[module])).body
            if isinstance(node, ast.ClassDef)
        ]
    except (OSError, TypeError):  # Typed at a prompt.
        return {}
    return {
        (cls.name, ast.unparse(field.target)): " ".join(str(below.value.value).split())
        for cls in classes
        for field, below in itertools.pairwise(cls.body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(below, ast.Expr)
        and isinstance(below.value, ast.Constant)
    }
