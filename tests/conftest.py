import os
from pathlib import Path

import numpy as np
import pytest
import torch
from mandate_samples import with_bars
from samples import ragged, random_prices

from foliogym.markets import load_market

if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("FOLIOGYM_DATA"):
        pytest.skip("FOLIOGYM_DATA does not name a folder of real prices")
    return Path(os.environ["FOLIOGYM_DATA"])


@pytest.fixture(scope="session")
def market():
    """Five assets over 400 weekdays, with no gaps."""
    return load_market(random_prices(400, 5))


@pytest.fixture(scope="session")
def ragged_market():
    return load_market(ragged(random_prices(400, 5)))


@pytest.fixture(scope="session")
def funds():
    """Four assets over 600 weekdays, with opens and volumes."""
    return with_bars(random_prices(600, 4), np.random.default_rng(0))
