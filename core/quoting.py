"""Text that a shell or a spreadsheet must take as it is."""

import os
import re
import shlex
import subprocess

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_typed(*words: object) -> str:
    """The words of a command that is printed, and must work as printed."""
    texts = [str(word) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)


def as_text(name: str) -> str:
    """The name in a form that a spreadsheet does not run as a formula."""
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name


def from_text(name: object) -> str:
    """The name without the quote that `as_text` put before it."""
    return re.sub(r"^'(?=[=+@-])", "", str(name))


def money(amount: float) -> str:
    """To three digits, and with no currency, which the data does not give.

    >>> money(50e6), money(1234)
    ('50M', '1.23k')
    """
    amount = float(f"{amount:.3g}")
    size, letter = next(((1000**n, "kMBT"[n - 1]) for n in (4, 3, 2, 1) if amount >= 1000**n), (1, ""))
    return f"{amount / size:g}{letter}"
