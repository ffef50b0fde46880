"""Quick proofs of learning, on strong signals. benchmarks/ladder.py has the weak ones."""

import numpy as np
import pytest

from foliogym.agents import train
from foliogym.evaluation import backtest
from foliogym.evaluation.edge import edge_captured

REGIMES = "synthetic:regimes:assets=4,bars=1500,strength=0.006"
REVERSAL = "synthetic:reversal:assets=4,bars=1500,autocorrelation=-0.4"
STEPS = {"ppo": 160_000, "direct": 160_000, "a2c": 100_000}


@pytest.mark.parametrize("agent", STEPS)
def test_weights_follow_the_regime(agent):
    run = train(REGIMES, agent, steps=STEPS[agent])
    assert edge_captured(REGIMES, {"it": run}, bars=500).share["it"] > 0.6


@pytest.mark.parametrize("agent", ["ppo", "direct"])
def test_turnover_falls_as_the_fee_rises(agent):
    runs = {fee: train(REVERSAL, agent, steps=STEPS[agent], cost_bps=fee, validation=0) for fee in (0, 100)}
    scores = edge_captured(REVERSAL, runs, bars=300, cost_bps=0)
    assert scores.share["0"] > 0.7
    assert scores.turnover["100"] < scores.turnover["0"] / 2


def test_on_noise_with_costs_the_agent_trades_little_and_stays_diversified():
    data = "synthetic:noise:bars=2000"
    result = backtest(data, {"it": train(data, "direct", steps=300_000)})
    assert result.metrics.turnover["it"] < 3 * result.metrics.turnover["benchmark"]
    assert np.mean(1 / (result.weights["it"] ** 2).sum(axis=1)) > 6


@pytest.mark.parametrize(
    ("agent", "steps"), [("a2c", 100_000), ("sac", 20_000), ("td3", 20_000), ("ddpg", 20_000)]
)
def test_the_other_algorithms_follow_a_trend(agent, steps):
    data = "synthetic:trend:assets=4,bars=2500,strength=0.004"
    assert (
        edge_captured(data, {"it": train(data, agent, steps=steps, cost_bps=0)}, bars=500).share["it"] > 0.6
    )
