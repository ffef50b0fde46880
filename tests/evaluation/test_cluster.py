"""A real Dask cluster on this machine, whose workers cannot open the client's plug-in files."""

import os
import sys
import threading
import time

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from samples import random_prices

from foliogym.agents import make_policy, train
from foliogym.core.compute.parallel import run_each
from foliogym.evaluation import backtest, tune

PRICES = random_prices(200, 3)
PPO = "ppo:steps=512,lanes=16,rollout_steps=8,batch_size=64,lookback=24,validation=0"
PLUGINS = """
from cluster_neighbour import PENALTY

def timid(step):
    return step.portfolio_return - PENALTY * step.turnover

def gap(market):
    return market.close.pct_change(3)

class Mean:
    def __init__(self, power=1.0):
        self.power = power

    def fit(self, scenario):
        self.weights = scenario.market.close.mean().to_numpy() ** self.power

    def act(self, observation):
        return self.weights / self.weights.sum()
"""


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "processes": True}
    # The scheduler's HTTP server starts even with no dashboard.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, scheduler_kwargs=scheduler, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def plugins(client, tmp_path, monkeypatch):
    """The workers started in another folder, so this one's files are not there under these names."""
    (tmp_path / "mine.py").write_text(PLUGINS)
    (tmp_path / "cluster_neighbour.py").write_text("PENALTY = 0.01")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "cluster_neighbour", raising=False)


@pytest.mark.usefixtures("plugins")
def test_seeds_folds_and_trials_give_the_same_results_as_local_cores(client):
    PRICES.to_csv("outside.csv")

    def results(**where):
        where |= {"benchmark": "outside.csv:A1"}
        agent = f"{PPO},reward=mine.py:timid,features=mine.py:gap"
        run = train(PRICES, agent, seeds=2, **where)
        return (
            backtest(PRICES, run).returns,
            backtest(PRICES, [agent, "mine.py:Mean"], walk_forward=True, folds=2, **where).returns,
            tune(PRICES, "mine.py:Mean", ["power=0.5..9"], trials=3, folds=2, **where).trials,
        )

    for remote, local in zip(results(cluster=client.scheduler.address), results(), strict=True):
        pd.testing.assert_frame_equal(remote, local, check_exact=True)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == 2 + 4 + 3


def test_a_worker_that_is_killed_midway_changes_nothing(client, tmp_path):
    flag = tmp_path / "busy"

    def stalling(step):
        """The first job to get here names its process, and waits to be killed."""

        try:
            flag.touch(exist_ok=False)
        except FileExistsError:
            return step.portfolio_return
        flag.write_text(str(os.getpid()))
        time.sleep(60)
        raise TimeoutError

    workers, killed = client.run(lambda: psutil.Process().pid).values(), []

    def kill():
        while not (flag.exists() and flag.read_text()):
            time.sleep(0.05)
        pid = int(flag.read_text())
        assert pid in workers
        psutil.Process(pid).kill()
        killed.append(pid)

    def returns(**where):

        policy = make_policy(PPO, settings={"reward": stalling})[1]
        return backtest(PRICES, policy, walk_forward=True, folds=4, **where).returns

    threading.Thread(target=kill, daemon=True).start()
    remote = returns(cluster=client.scheduler.address)
    assert killed
    pd.testing.assert_frame_equal(remote, returns(), check_exact=True)


def test_local_workers_share_the_cores_and_do_not_nest(monkeypatch):
    def job():
        inner = run_each([os.getpid, os.getpid], "Inner")
        return inner == [os.getpid()] * 2, os.getpid(), os.environ["OMP_NUM_THREADS"]

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    for in_turn, process, threads in run_each([job, job], "Outer"):
        assert (in_turn, process != os.getpid(), threads) == (True, True, "1")
