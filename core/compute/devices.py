"""Choice of device."""

import os
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch

from ..errors import SettingError, unknown

_PIECE_VALUES = 2**19
_IMPORTED_BY = os.getpid()


def shared_tensor(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """The array as float64 on `device`. On a CPU it is not copied, so it must not be written to."""
    array = np.asarray(array, dtype=float)
    if min(array.strides, default=0) < 0:
        array = array.copy()
    with warnings.catch_warnings(action="ignore"):  # torch warns of read-only arrays.
        return torch.from_numpy(array).to(device)


def in_pieces(
    function: Callable[..., torch.Tensor], *batches: torch.Tensor, values_per_row: int
) -> torch.Tensor:
    """`function(*batches)`, on a CPU a few rows at a time: large temporaries cost more in page faults than in work."""
    rows = max(_PIECE_VALUES // values_per_row, 1)
    if not batches[0].is_cpu or len(batches[0]) <= rows:
        return function(*batches)
    return torch.cat(
        [function(*pieces) for pieces in zip(*(batch.split(rows) for batch in batches), strict=True)]
    )


@contextmanager
def second_thread() -> Iterator[Executor | None]:
    """A thread that has half of torch's cores, while this one has the other half. None if they do not halve."""
    cores = torch.get_num_threads()
    if cores % 2:
        yield None
        return
    torch.set_num_threads(cores // 2)
    try:
        with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(cores // 2,)) as thread:
            yield thread
    finally:
        torch.set_num_threads(cores)


def single_thread_if_forked() -> None:
    """A forked child lacks torch's threads and would wait for them for ever. Gymnasium's async envs are such."""
    if os.getpid() != _IMPORTED_BY:
        torch.set_num_threads(1)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether this is a CPU with bfloat16 instructions. A gain on a GPU has not been measured."""
    return device.type == "cpu" and bool(getattr(torch.cpu, "get_capabilities", dict)().get("avx512_bf16"))


def pick_device(name: str | torch.device, *, parallel: bool = False) -> torch.device:
    """Resolve a device's name. `auto` takes a GPU only for `parallel` work, which repays its start-up.

    MPS is never taken: it has no float64, in which the books are kept.
    """
    single_thread_if_forked()
    if name == "auto":
        return torch.device("cuda" if parallel and torch.cuda.is_available() else "cpu")
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda", "meta") or (index and not index.isdigit()):
        raise unknown("device", str(name), ["auto", "cpu", "cuda"])
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise SettingError(f"Device '{name}' is not available to this build of torch. Use --device cpu.")
    return torch.device(name)


def fitting_device(device: str, cluster: str | None) -> torch.device:
    if cluster is not None and device.startswith("cuda"):
        raise SettingError("A cluster's workers fit on their CPUs. Leave out --device or --cluster.")
    return pick_device(device, parallel=cluster is None)
