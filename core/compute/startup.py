"""Speed for processes that are ours alone: commands and local workers. A caller's process is never tuned."""

import atexit
import gc
from functools import cache


@cache
def tune_process() -> None:
    # Importing torch makes a million objects that live on. Searching them for garbage, on the way in and again at
    # exit, would take a third of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # glibc hands large blocks back to the system, and then faults their pages in again, until it has seen a
    # larger one freed. This one is never touched, so it costs nothing.
    bytes(31 * 2**20)
