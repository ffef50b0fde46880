"""Compiling day-by-day recurrences with Numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`njit`, with the compiled code kept on disk if there is any place to write it."""
    if function is None:
        return partial(kernel, **options)
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # A read-only install, and no home folder.
        return njit(**options)(function)
