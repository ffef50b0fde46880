"""A user's subclass of a built-in policy or agent can do all that its parent can."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym import Policy, allocate, audit, backtest, load_run, train, tune
from foliogym.agents import POLICIES, ModelPolicy, Plan, make_policy
from foliogym.agents.baselines.skfolio_policies import HRP
from foliogym.agents.hedge.hedge_net import HedgeNet
from foliogym.agents.online.losers import OLMAR
from foliogym.agents.online.winners import EG
from foliogym.agents.qd.least_squares import LeastSquares
from foliogym.agents.rl.ppo.agent import PPOAgent
from foliogym.cli import main
from foliogym.core import PluginError, RunError, SettingError
from foliogym.envs import PortfolioEnv

PRICES = random_prices(300, 4)
QUICK = {"steps": 128, "lanes": 4, "rollout_steps": 8, "lookback": 24, "validation": 0}
PLUGIN = """
from foliogym.agents.rl.ppo.agent import PPOAgent

class Small(PPOAgent):
    steps, lanes, rollout_steps, lookback, validation = 128, 4, 8, 24, 0
    remark: str = "mine"

    def fit(self, scenario):
        return super().fit(scenario)
"""


class Small(PPOAgent):
    steps, lanes, rollout_steps, lookback, validation = QUICK.values()
    remark: str = "mine"

    def fit(self, scenario):
        return super().fit(scenario)


class Even(LeastSquares):
    top: int = 2

    def solve(self, sample):
        solution = super().solve(sample)
        largest = solution.weights >= np.sort(solution.weights)[-self.top]
        return solution._replace(weights=largest / self.top)


def returns(policy, prices=PRICES, **options):
    return backtest(prices, {"policy": policy}, **options).returns.policy


@pytest.mark.parametrize(
    "name", ["equal", "hold", "min-variance", "eg", "ons", "corn", "hrp", "bcrp", "fixed"]
)
def test_a_subclass_is_used_as_it_is_and_decides_as_its_parent(name):
    mine, values = (
        type("Mine", (POLICIES.load(name),), {"__module__": "mine"}),
        {"A0": 1} if name == "fixed" else {},
    )
    label, policy = make_policy(mine, values)
    assert (label, type(policy)) == ("Mine", mine)
    pd.testing.assert_series_equal(returns(policy), returns(make_policy(name, values)[1]))


def test_a_subclass_changes_a_default_and_its_settings_are_checked_and_tuned():
    class Fast(EG):
        eta = 0.5

    pd.testing.assert_series_equal(returns(Fast), returns("eg:eta=0.5"))
    with pytest.raises(SettingError, match="Bad value -1 for eta"):
        make_policy(Fast, {"eta": -1})
    ours, parents = (tune(PRICES, one, {"eta": "0.1..1"}, trials=1, batch=1).trials for one in (Fast, "eg"))
    pd.testing.assert_frame_equal(ours, parents)


def test_a_subclass_that_looks_ahead_is_refused():
    class Peeking(EG):
        def plan(self, scenario):
            return Plan(np.roll(super().plan(scenario).targets, -1, axis=0))

    with pytest.raises(PluginError, match="looks ahead"):
        backtest(PRICES, Peeking)
    assert audit(PRICES, Peeking) is not None


def test_an_agent_is_saved_resumed_refitted_audited_and_allocated(tmp_path):
    run, parent = train(PRICES, Small, out=tmp_path), train(PRICES, **QUICK)
    pd.testing.assert_series_equal(returns(tmp_path), returns(parent))
    assert run.record.settings["remark"] == "mine" and (tmp_path / "logs" / "seed-0.csv").exists()
    assert audit(PRICES, tmp_path, cuts=2) is None
    pd.testing.assert_frame_equal(
        *(allocate(PRICES, one, holdings={"A0": 1}).orders for one in (tmp_path, parent))
    )

    folds = {"walk_forward": True, "folds": 2}
    refitted = returns(parent, **folds)
    pd.testing.assert_series_equal(returns(run, **folds), refitted)
    pd.testing.assert_series_equal(returns(tmp_path, agent=Small, **folds), refitted)
    for job in (lambda: returns(tmp_path, **folds), lambda: train(PRICES, out=tmp_path, resume=True)):
        with pytest.raises(RunError, match=r"never imports code.*agent=.*test_subclasses.py:Small"):
            job()
    longer = train(PRICES, Small, out=tmp_path, resume=True, steps=256)
    pd.testing.assert_series_equal(returns(longer), returns(train(PRICES, **QUICK | {"steps": 256})))


def test_an_agent_in_a_file_works_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.py").write_text(PLUGIN)
    PRICES.to_csv("prices.csv")
    main(["train", "--data", "prices.csv", "--agent", "my.py:Small:remark=other"])
    assert load_run("runs/Small").record.settings["remark"] == "other"
    with pytest.raises(SystemExit):
        main(refit := ["evaluate", "runs/Small", "--walk-forward", "--folds", "1"])
    main([*refit, *capsys.readouterr().err.split()[-2:]])
    assert "Verdict" in capsys.readouterr().out


def test_a_tracker_is_saved_and_needs_its_class_again_only_to_refit(tmp_path):
    once, again = (train(PRICES, Even(refit=refit), out=tmp_path / str(refit)) for refit in (None, 20))
    assert once.policy.weights.tolist() == [0.5, 0.5]
    pd.testing.assert_series_equal(returns(tmp_path / "None"), returns(once))
    with pytest.raises(RunError, match="never imports code"):
        load_run(tmp_path / "20")
    pd.testing.assert_series_equal(returns(load_run(tmp_path / "20", agent=Even)), returns(again))


def test_a_hedge_net_is_saved(tmp_path):
    class Brief(HedgeNet):
        epochs = 1
        remark: str = "mine"

    prices = random_prices(800, 6)
    train(prices, Brief, out=tmp_path)
    pd.testing.assert_series_equal(
        returns(tmp_path, prices), returns(train(prices, "hedge-net:epochs=1"), prices)
    )


def test_a_fitted_policy_of_the_users_own_class_is_not_saved_as_its_parent(tmp_path):
    class Halved(Policy):
        def act(self, observation):
            return {"A0": 0.5}

    class Odd(LeastSquares):
        def fit(self, scenario):
            return Halved()

    with pytest.raises(RunError, match="'Halved' cannot be saved"):
        train(PRICES, Odd).save(tmp_path)


@pytest.mark.parametrize("plans", [False, True])
def test_a_subclass_of_a_trained_agent_sees_the_accounts_holdings(plans):
    class Acting(ModelPolicy):
        pass

    class Planning(ModelPolicy):
        def plan(self, scenario):
            return super().plan(replace(scenario, seed=1))

    env = PortfolioEnv(PRICES, features="holdings", lookback=24)
    more_of_the_same = (Planning if plans else Acting)(lambda holdings: holdings, env)
    weights = allocate(PRICES, more_of_the_same, holdings={"A2": 1}).weights
    assert weights["A2"] == pytest.approx(np.exp(8) / (np.exp(8) + 3))


def test_a_policy_may_fit_itself_in_place_and_give_its_history_as_a_number():
    class Winner(Policy):
        history = 30

        def fit(self, scenario):
            self.best = (scenario.market.close.iloc[-1] / scenario.market.close.iloc[scenario.first]).idxmax()

        def act(self, observation):
            return {self.best: 1}

    policy = Winner()
    weights = backtest(PRICES, policy, start=PRICES.index[201]).weights["Winner"]
    assert (weights[(PRICES.iloc[200] / PRICES.iloc[30]).idxmax()] == 1).all()
    assert not hasattr(policy, "best")


def test_settings_given_with_an_instance_add_to_its_own_or_are_refused():
    class Own(Policy):
        def __init__(self, asset="A0", weight=1.0):
            self.asset, self.weight = asset, weight

    published = make_policy(PPOAgent(lookback=30), {"preset": "published"})[1]
    assert (published.network, published.lookback) == ("flat", 30)
    assert (
        make_policy(HRP(lookback=24), {"risk_measure": "cvar"})[1]
        == make_policy("hrp:lookback=24,risk_measure=cvar")[1]
    )
    with pytest.raises(SettingError, match="Give its class"):
        make_policy(Own("A2"), {"weight": 0.5})


def test_an_agent_keeps_what_its_own_init_has_set(tmp_path):
    seen = []

    class Scaled(PPOAgent):
        def __init__(self, scale=1.0):
            super().__init__(**QUICK)
            self.scale = scale

        def trainer(self, env):
            seen.append(self.scale)
            return super().trainer(env)

    run = train(PRICES, Scaled, scale=9.0, out=tmp_path)
    backtest(PRICES, Scaled(3.0))
    assert seen == [9.0, 3.0]
    with pytest.raises(RunError, match="does not record"):
        backtest(PRICES, run, walk_forward=True)
    with pytest.raises(RunError, match="`agent` differs"):
        train(PRICES, Scaled(2.0), out=tmp_path, resume=True)


def test_defaults_come_from_every_base_and_other_attributes_stay_free():
    class Wide(OLMAR):
        window = 3

    class Bold(OLMAR):
        epsilon = 2.0

    class Both(Wide, Bold):
        last: np.ndarray
        calls: list = []  # noqa: RUF012

        def plan(self, scenario):
            self.last = super().plan(scenario)
            return self.last

    pd.testing.assert_series_equal(returns(Both), returns("olmar:window=3,epsilon=2"))


def test_a_study_or_a_run_does_not_resume_with_another_instance(tmp_path):
    class Mine(OLMAR):
        pass

    search = {"space": {"epsilon": "2..9"}, "trials": 1, "batch": 1, "out": tmp_path / "study"}
    tune(PRICES, Mine(window=3), **search)
    with pytest.raises(RunError, match="differs in its policy"):
        tune(PRICES, Mine(window=20), **search)
    train(PRICES, out=tmp_path / "run", **QUICK)
    with pytest.raises(RunError, match="`hidden` differs"):
        train(PRICES, PPOAgent(**QUICK, hidden=2), out=tmp_path / "run", resume=True)


def test_resuming_runs_no_file_that_the_record_names(tmp_path):
    train(PRICES, out=tmp_path, **QUICK)
    (tmp_path / "mark.py").write_text("raise SystemExit")
    record = json.loads((tmp_path / "run.json").read_text())
    record["terms"]["agent"] = record["data"]["reading"]["reward"] = f"{tmp_path}/mark.py:mark"
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert train(PRICES, out=tmp_path, resume=True).record.agent == "ppo"


def test_a_file_runs_once_in_each_call_and_its_neighbours_reach_workers(tmp_path, monkeypatch):
    (tmp_path / "beside_it").mkdir()
    (tmp_path / "beside_it" / "rates.py").write_text("def penalty(): return 0.01")
    (file := tmp_path / "my.py").write_text(
        "import numpy, beside_it.rates\n"
        "open(__file__ + '.runs', 'a').write('x')\n"
        "rng = numpy.random.default_rng(0)\n"
        "def draw(observation): return rng.dirichlet(numpy.ones(4))\n"
        "def calm(step): return -beside_it.rates.penalty() * step.turnover"
    )
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    train(PRICES, reward=f"{file}:calm", **QUICK)
    assert (tmp_path / "my.py.runs").read_text() == "x"
    pd.testing.assert_series_equal(returns(f"{file}:draw"), returns(f"{file}:draw"))
    assert len(returns(PPOAgent(reward=f"{file}:calm", **QUICK), walk_forward=True, folds=2))


def test_a_subclass_may_have_presets_of_its_own():
    class Mine(PPOAgent):
        presets = {"tiny": {"steps": 5}}  # noqa: RUF012

    assert make_policy(Mine, {"preset": "tiny"})[1].steps == 5
