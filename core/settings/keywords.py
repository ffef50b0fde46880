"""From a `settings` class to a function's keywords and help."""

import ast
import functools
import inspect
import itertools
import sys
import textwrap
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from inspect import Parameter, Signature
from typing import Annotated, Any, NamedTuple, ParamSpec, Self, TypeVar, get_args, get_origin

from ..errors import with_keywords
from .declaring import build, given_for, options_of

P = ParamSpec("P")
T = TypeVar("T")
J = TypeVar("J", bound="Job")

call_memory: ContextVar[dict[Any, Any]] = ContextVar("call_memory")
"""What is kept for the length of one call of a job, and no longer."""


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
        vars(part := object.__new__(cls)).update(given_for(cls, vars(self)))  # They are checked already.
        return part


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
    positional = [name for name, field in options_of(cls).items() if not field.kw_only]
    own = options_of(cls).keys() - options_of(passed_on).keys()
    parameters, lines, described = [], ["", "Args:"], describe_settings(cls)
    for name in dict.fromkeys([*positional, *described]):
        kind, default, text, _ = described[name]
        place = Parameter.POSITIONAL_OR_KEYWORD if name in positional else Parameter.KEYWORD_ONLY
        parameters.append(Parameter(name, place, default=default, annotation=kind))
        lines += textwrap.wrap(f"    {name}: {with_keywords(text)}", 100, subsequent_indent=" " * 8)

    optional = [*positional, "assets", *(name for name in own if described[name].default is False)]

    def decorate(function: Callable[..., T]) -> Any:
        signature = Signature(parameters, return_annotation=function.__annotations__["return"])

        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> T:
            signature.bind(*args, **{name: None for name in keywords if name in positional})
            keywords = dict(zip(positional, args, strict=False)) | keywords
            rest = {name: keywords.pop(name) for name in list(keywords) if passed_on and name not in own}
            # None for the prices, assets, policy or a switch is as if it were not given.
            unset = [name for name in optional if keywords.get(name) is None]
            token = call_memory.set({})
            try:
                return function(cls.of({key: keywords[key] for key in keywords if key not in unset}), **rest)
            finally:
                call_memory.reset(token)

        call.__signature__ = signature  # pyright: ignore[reportAttributeAccessIssue]
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return call

    return decorate


@functools.cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and field. Python itself drops the string below a field."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (OSError, TypeError):  # Typed at a prompt.
        return {}
    texts = {}
    for cls in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        for pair in itertools.pairwise(cls.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(value=ast.Constant(str(text))):
                    texts[cls.name, name] = " ".join(text.split())
    return texts
