"""Keeping a user's name from running as a formula when a CSV file is opened in a spreadsheet."""

import re

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(name: str) -> str:
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name


def from_text(name: object) -> str:
    """The name without the quote that `as_text` put before it."""
    return re.sub(r"^'(?=[=+@-])", "", str(name))
