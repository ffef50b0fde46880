import numpy as np
import pytest
from samples import ragged, random_prices

from foliogym.evaluation import backtest

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("name", ["up", "bcrp", "corn", "corn-k", "racorn-k", "racorn-c-k", "bk", "bnn"])
def test_a_gpu_repeats_itself_and_agrees_with_the_cpu(name):
    prices = ragged(random_prices(300, 9, noise=0.02))
    cpu, gpu, again = (
        backtest(prices, name, device=device).weights[name] for device in ("cpu", "cuda", "cuda")
    )
    np.testing.assert_allclose(gpu, cpu, atol=1e-6)
    np.testing.assert_allclose(again, gpu, atol=1e-12)
