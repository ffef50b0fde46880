"""The one way that independent jobs are spread over cores, or over a Dask cluster."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from logging.handlers import BufferingHandler
from typing import Any, TypeVar

from ..errors import SettingError, optional_package
from ..notes import collected_notes, keep
from ..progress import progress
from .startup import tune_process

T = TypeVar("T")

_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 60

_client: ContextVar[Any] = ContextVar("client", default=None)
_in_job: ContextVar[bool] = ContextVar("in_job", default=False)
# Jobs seed torch's global generator, so the threads of one Dask worker take turns.
_one_job_at_a_time = threading.Lock()


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Send the jobs of `run_each` to the Dask scheduler at `address`. With None, nothing changes."""
    if address is None:
        yield
        return
    dask = optional_package("distributed", "--cluster needs Dask", "'dask[distributed]'")
    try:
        dask.comm.get_address_host_port(address)  # A Client with a bad address hangs when it is discarded.
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, NotImplementedError) as error:
        raise SettingError(f"No Dask scheduler answers at '{address}': {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
        except TimeoutError:
            raise SettingError(f"The cluster has no workers. Start one: dask worker {address}") from None
        token = _client.set(client)
        try:
            yield
        finally:
            _client.reset(token)


def run_each(jobs: Sequence[Callable[[], T]], description: str, *, in_parallel: bool = True) -> list[T]:
    """The jobs' results, in order. Local workers share the cores out among their threads.

    The jobs of a job run one after another, since the cores are taken already.
    """
    import cloudpickle
    import joblib
    import torch

    client = _client.get()
    cores = min(joblib.cpu_count(), torch.get_num_threads())
    workers = -1 if client else min(len(jobs), cores)
    if workers in (0, 1) or not in_parallel or _in_job.get():
        return [job() for job in jobs]

    results, level = [], logging.getLogger("foliogym").getEffectiveLevel()
    local = {"backend": "loky", "inner_max_num_threads": cores // workers}
    backend: Any = {"backend": "dask", "client": client} if client else local
    with (
        warnings.catch_warnings(),
        joblib.parallel_config(**backend),
        progress(description, len(jobs)) as advance,
    ):
        # joblib replaces a worker whose memory has grown, as torch's does, and warns although nothing is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        # A job is packed into its function. Dask would keep an argument on one worker, and lose it with that.
        finished: Any = joblib.Parallel(workers, return_as="generator", batch_size=1)(  # pyright: ignore[reportArgumentType]
            joblib.delayed(partial(_run_packed, cloudpickle.dumps(job), level, not client))() for job in jobs
        )
        for packed in finished:
            result, messages, notes = cloudpickle.loads(packed)
            for name, severity, message in messages:
                logging.getLogger(name).log(severity, "%s", message)
            keep(notes)
            results.append(result)
            advance(1)
    return results


def _run_packed(job: bytes, level: int, local: bool) -> bytes:
    """A job's result, log messages and notes. cloudpickle carries plug-ins both ways by value."""
    import cloudpickle

    if local:
        tune_process()
    logger, log = logging.getLogger("foliogym"), BufferingHandler(capacity=10_000)
    with _one_job_at_a_time, collected_notes() as notes:
        token, before = _in_job.set(True), logger.level
        logger.setLevel(level)
        logger.addHandler(log)
        try:
            result = cloudpickle.loads(job)()
        finally:
            logger.removeHandler(log)
            logger.setLevel(before)
            _in_job.reset(token)
    return cloudpickle.dumps((result, [(r.name, r.levelno, r.getMessage()) for r in log.buffer], notes))
