"""A quicker start and end for processes that are ours: commands and workers."""

import atexit
import gc
from functools import cache


@cache
def collect_garbage_seldom() -> None:
    """Importing torch makes a million objects that live on. Searching them for garbage, on the way in and
    again at exit, would take a third of a short command's time.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
