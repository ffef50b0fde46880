"""The one way that independent jobs are spread over cores."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .progress import progress

T = TypeVar("T")


def run_each(jobs: Sequence[Callable[[], T]], description: str, *, in_parallel: bool = True) -> list[T]:
    """The jobs' results, in order. joblib shares the cores out among its workers' threads."""
    if len(jobs) == 1 or not in_parallel:
        return [job() for job in jobs]
    import joblib
    import torch

    workers = min(len(jobs), joblib.cpu_count(), torch.get_num_threads())
    finished: Any = joblib.Parallel(workers, return_as="generator", max_nbytes=None)(
        joblib.delayed(job)() for job in jobs
    )
    results = []
    with progress(description, len(jobs)) as advance:
        for result in finished:
            results.append(result)
            advance(1)
    return results
