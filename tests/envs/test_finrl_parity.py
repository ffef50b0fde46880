import gymnasium as gym
import numpy as np
import pandas as pd
from finrl_peer import make_env, weights_of, with_features
from samples import as_ohlcv, random_prices

from foliogym.envs.actions import LOGIT_SCALE
from foliogym.evaluation import backtest


def test_without_costs_the_same_weights_earn_what_they_do_in_finrl():
    table = as_ohlcv(random_prices(330, 8))
    featured = with_features(table)
    theirs, ours = make_env(featured), gym.make("foliogym.envs:Portfolio-v0", market=table, cost_bps=0)
    theirs.reset(), ours.reset()
    actions, stepped = np.random.default_rng(0).random((77, 8)), []
    for action in actions:
        theirs.step(action)
        stepped.append(ours.step(action / LOGIT_SCALE)[4]["portfolio_return"])
    weights = pd.DataFrame(weights_of(actions), featured.date.unique()[:-1], featured.tic.unique())

    expected = theirs.portfolio_return_memory[1:]
    np.testing.assert_allclose(stepped, expected, atol=1e-10, rtol=0)
    np.testing.assert_allclose(
        backtest(table, [weights], cost_bps=0).returns["weights"], expected, atol=1e-10, rtol=0
    )
