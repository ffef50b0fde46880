"""Seeded random numbers."""

import random
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def asset_streams(seed: int, assets: Iterable[str]) -> Iterator[np.random.Generator]:
    """A stream per ticker keeps the draws the same when assets are added or reordered."""
    return (np.random.default_rng([seed, zlib.crc32(asset.encode())]) for asset in assets)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Draw from `seed` on the CPU and on `device`, and leave the caller's random numbers as they were."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """Put the caller's random numbers back afterwards. Stable-Baselines3 seeds and draws from the global ones."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    cudnn: Any = torch.backends.cudnn
    flags = cudnn.deterministic, cudnn.benchmark
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(list(gpus), device_type="cuda"):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        cudnn.deterministic, cudnn.benchmark = flags
