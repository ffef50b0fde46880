"""Cash or a policy as the benchmark."""

import numpy as np
import pytest
from mandate_samples import QUICK

from foliogym import backtest, train
from foliogym.core import FoliogymError


@pytest.mark.parametrize("policy", ["min-variance:lookback=60", "hold", "momentum:long_short=true"])
def test_a_policy_as_the_benchmark_equals_that_policy(funds, policy):
    terms = {"rebalance": "week-end", "trade_at": "open", "capital": 1e6, "impact": 1, "benchmark": policy}
    result = backtest(funds, {"it": policy}, **terms)
    np.testing.assert_allclose(result.returns["it"], result.returns["benchmark"], atol=1e-14)
    tracked = backtest(funds, "random", max_tracking_error=0.02, min_weight=-1, **terms)
    assert tracked.metrics.tracking_error["random"] == pytest.approx(0.02, rel=0.2)


def test_an_agent_without_evidence_holds_the_policy_that_is_its_benchmark(funds):
    run = train(funds, benchmark="min-variance:lookback=60", **QUICK)
    run.policy.share = 0.0
    returns = backtest(funds, {"it": run}).returns
    np.testing.assert_allclose(returns["it"], returns["benchmark"], atol=1e-12)


def test_cash_is_the_benchmark_of_a_long_short_agent(funds):
    result = backtest(funds, train(funds, long_short=True, cash_rate=0.03, **QUICK))
    assert result.metrics.cagr["benchmark"] == pytest.approx(0.03)
    assert train(funds, long_short=True, benchmark="equal", **QUICK).terms.benchmark == "equal"


def test_a_run_never_imports_its_benchmark(funds, tmp_path):
    (tmp_path / "my.py").write_text("def first(observation):\n    return {'A0': 1}\n")
    spec = f"{tmp_path / 'my.py'}:first"
    train(funds, benchmark=spec, out=tmp_path / "run", **QUICK)
    assert backtest(funds, tmp_path / "run", benchmark=spec).weights["benchmark"].A0.eq(1).all()
    (tmp_path / "my.py").write_text("raise SystemExit")
    with pytest.raises(FoliogymError, match="never imports"):
        backtest(funds, tmp_path / "run")
    assert "is not at hand" in "".join(backtest(funds, tmp_path / "run", benchmark="equal").notes)


def test_a_benchmark_that_peeks_is_refused(funds, tmp_path):
    code = "class Peek:\n    def plan(self, scenario):\n        return (scenario.market.relatives[scenario.days + 1] > 1) / 4\n"
    (tmp_path / "my.py").write_text(code)
    for job in (backtest, train):
        with pytest.raises(FoliogymError, match="looks ahead"):
            job(funds, "ppo", benchmark=f"{tmp_path / 'my.py'}:Peek")
