"""The published table, and an independent exact implementation, through the ordinary backtest."""

import pandas as pd
import pytest

from foliogym.agents.online import NAMES
from foliogym.evaluation import backtest
from foliogym.evaluation.metrics import performance

SETS = ["djia", "msci", "sp500"]
POLICIES = ["hold", "equal", *(name for name in NAMES if name != "corn")]
NOT_PUBLISHED = {"pamr", "best-stock", "bcrp"}


def row_of(path, dataset, policy):
    return pd.read_csv(path, index_col=["dataset", "policy"]).loc[dataset, policy]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("dataset", SETS)
def test_the_reference_and_the_published_figures_hold(data_folder, dataset, policy):
    assert (data_folder / "olps" / f"{dataset}.csv").is_file()  # Or it would be fetched.
    returns = backtest(f"olps:{dataset}", policy, cost_bps=0).returns[policy].to_numpy()
    reference = row_of(data_folder / "olps/reference.csv", dataset, policy)
    assert (1 + returns).prod() == pytest.approx(reference.final_wealth, rel=reference.wealth_rtol)
    if policy in NOT_PUBLISHED:
        return
    published = row_of(data_folder / "olps/published.csv", dataset, policy)
    ours = performance(returns[1:], 0 * returns[1:], 252)  # The paper leaves out the first day.
    assert ours["final_wealth"] == pytest.approx(published.published_ret, abs=published.abs_tol_ret)
    assert ours["sharpe"] == pytest.approx(published.published_sr, abs=published.abs_tol_sr)
    assert ours["max_drawdown"] == pytest.approx(published.published_mdd, abs=published.abs_tol_mdd)
