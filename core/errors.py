"""Mistakes that a user can put right. The CLI prints each as one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class FoliogymError(Exception):
    """Root of all errors that foliogym raises on purpose."""


class DataError(FoliogymError, ValueError):
    """The prices cannot be read, or cannot be right."""


class SettingError(FoliogymError, ValueError):
    """A setting is unknown, out of range, or at odds with the data."""


class UnusedSettingError(SettingError):
    """A setting was given that nothing would use."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self._reason = name, reason

    def __str__(self) -> str:
        return f"--{self.name.replace('_', '-')} has no use here: {self._reason}. Leave it out."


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
