"""Mistakes that a user can put right. Messages are written with flags, which Python shows as keywords."""

import importlib
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

FLAG_VALUES: dict[str, bool | tuple[str, ...]] = {}
"""For each setting that has been declared: True for a switch, or else any words that it takes."""


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def with_keywords(text: str) -> str:
    """The text for a Python user.

    >>> with_keywords("Lower --max-weight, or give --lag 2.")
    'Lower `max_weight`, or give `lag=2`.'
    """

    def keyword(match: re.Match[str]) -> str:
        name, value = match[1].replace("-", "_"), match[2] or ""
        words, name = FLAG_VALUES.get(name, ()), "market" if name == "data" else name
        words = () if words is True and text[: match.start()].endswith(" for ") else words
        if words is True or not (value in (words or ()) or re.search(r"^['\d]|\w[=:,]\S", value)):
            return f"`{name}{'=True' if words is True else ''}`{match[0].removeprefix(f'--{match[1]}')}"
        return f"`{name}={value if value.replace('.', '').isdigit() else repr(value.strip(chr(39)))}`"

    return re.sub(r"(?<![^\s(])--([a-z][a-z-]*)(?: ('[^']*'|(?!--)\S*[^\s.,;:)]))?", keyword, text)


class FoliogymError(Exception):
    """Root of all errors that foliogym raises on purpose."""

    @property
    def message(self) -> str:
        """With flags, as the command line prints it."""
        return " ".join(map(str, self.args))

    def __str__(self) -> str:
        return with_keywords(self.message)


class DataError(FoliogymError, ValueError):
    """The prices cannot be read, or cannot be right."""


class UnsettledError(DataError):
    """A file can be read in several ways. The arguments are the cause, and the option that settles it."""


class SettingError(FoliogymError, ValueError):
    """A setting is unknown, out of range, or at odds with the data."""


class UnusedSettingError(SettingError):
    """A setting was given that nothing would use. The arguments are its name and the reason."""

    @property
    def message(self) -> str:
        return f"{flag(self.args[0])} has no use here: {self.args[1]}. Leave it out."


class BusyError(FoliogymError):
    """Another command is writing to the same place."""


class PluginError(FoliogymError):
    """A user's reward, feature or policy failed or broke its contract."""


class RunError(FoliogymError):
    """A saved run cannot be written or opened."""


def some_of(names: Iterable[object], most: int = 12) -> str:
    """List names, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def unknown(kind: str, name: str, known: Iterable[str]) -> SettingError:
    """The error for a mistyped name, with the nearest known one."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        advice = f"Did you mean '{by_lower_case[nearest[0]]}'?"
    else:
        advice = f"Choose from {some_of(by_lower_case.values(), 30)}." if by_lower_case else "There are none."
    return SettingError(f"Unknown {kind} '{name}'. {advice}")


def optional_package(name: str, needed_by: str, install: str = "") -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise SettingError(f"{needed_by}: pip install {install or name}") from None
