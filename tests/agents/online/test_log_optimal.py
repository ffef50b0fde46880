"""The solver's answers against the optimality conditions, worked out here with autograd."""

import numpy as np
import pytest
import torch

from foliogym.agents.solvers.log_optimal import Returns, log_optimal, newton, solver
from foliogym.core.errors import FoliogymError

RISKS = (0.0, 0.03, 0.1, 0.5)
SIZES = [1, 2, 2, 2, 3, 3, 3, 4, 5, 8, 31, 32, 33, 100, 400]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def daily(rng, assets=12):
    return rng.normal(0.0005, 0.02, (400, assets))


def with_constants(rng):
    return np.column_stack([daily(rng, 4), np.zeros(400), np.full(400, 0.002), np.zeros(400)])


def with_duplicates(rng):
    returns = daily(rng, 4)
    return np.column_stack([returns, returns[:, :3], returns[:, :2].mean(axis=1)])


def all_worth_holding(rng):
    returns = daily(rng, 40)
    return returns - returns.mean(axis=0)


KINDS = {
    "daily": daily,
    "constant assets": with_constants,
    "duplicated assets": with_duplicates,
    "all worth holding": all_worth_holding,
    "one asset": lambda rng: daily(rng, 1),
    "two assets": lambda rng: daily(rng, 2),
    "flat": lambda rng: np.zeros((400, 5)),
    "on a tick grid": lambda rng: rng.integers(-1, 2, (400, 9)) / 50,
    "wild": lambda rng: np.expm1(rng.normal(0, 0.7, (400, 10))),
    "tiny": lambda rng: daily(rng) / 1000,
}


def solve(returns, samples, allowed=None, risks=(0.0,), device="cpu"):
    """The weights for each sample of rows of `returns`, and each risk."""
    table = torch.tensor(np.vstack([0 * returns[:1], returns]), device=device)
    sizes = torch.tensor([len(sample) for sample in samples], device=device)
    allowed = np.ones((len(samples), returns.shape[1]), dtype=bool) if allowed is None else allowed
    pool, allowed = (
        torch.tensor(np.concatenate(samples) + 1, device=device),
        torch.tensor(allowed, device=device),
    )
    weights, growth = log_optimal(Returns(table), pool, sizes.cumsum(0) - sizes, sizes, allowed, risks)
    return weights.cpu().numpy(), growth.cpu().numpy()


def gaps_and_growth(returns, weights, allowed):
    weights = torch.tensor(weights, requires_grad=True)
    logs = (weights @ torch.tensor(returns).T).log1p()
    deviation = (logs.var(1) + 1e-16).sqrt() if len(returns) > 1 else 0
    (logs.mean(1) - torch.tensor(RISKS, dtype=torch.float64) * deviation).sum().backward()
    gaps = weights.grad[:, allowed].amax(1) - (weights * weights.grad).sum(1)
    return gaps.detach().numpy(), logs.mean(1).detach().numpy()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
def test_answers_meet_the_optimality_conditions(kind, device):
    rng = np.random.default_rng(0)
    returns = KINDS[kind](rng)
    samples = [rng.choice(400, size, replace=False) for size in SIZES * 10]
    allowed = rng.random((len(samples), returns.shape[1])) < 0.9
    allowed[:, 0] = True
    weights, growth = solve(returns, samples, allowed, RISKS, device)

    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=2), 1, atol=1e-12)
    assert not (weights * ~allowed[:, None]).any()
    for sample, answer, reported, may_hold in zip(samples, weights, growth, allowed, strict=True):
        gaps, actual = gaps_and_growth(returns[sample], answer, may_hold)
        assert gaps.max() <= 1e-8
        np.testing.assert_allclose(reported, actual, atol=1e-13)


def test_a_horse_race_is_bet_in_proportion_to_the_wins():
    winners = np.repeat([0, 1, 2], [5, 3, 2])
    returns = np.where(winners[:, None] == np.arange(3), 2.0, -1 + 1e-9)
    np.testing.assert_allclose(solve(returns, [np.arange(10)])[0][0, 0], [0.5, 0.3, 0.2], atol=1e-7)


def test_one_match_is_shared_by_that_day_s_best_assets():
    returns = np.array([[0.01, 0.03, -0.02, 0.03], [0.05, 0.0, 0.01, 0.02]])
    weights, _ = solve(returns, [[0], [1]], risks=(0.0, 0.1))
    np.testing.assert_array_equal(weights, [[[0, 0.5, 0, 0.5]] * 2, [[1, 0, 0, 0]] * 2])


def test_twins_share_equally_and_assets_with_only_the_same_mean_do_not():
    returns = np.array([[0.1, 0.1, -0.1, 0.2], [-0.1, -0.1, 0.1, -0.25]])
    np.testing.assert_allclose(solve(returns, [[0, 1]])[0][0, 0], [0.25, 0.25, 0.5, 0], atol=1e-7)


def test_an_answer_does_not_depend_on_its_batch(monkeypatch):
    rng = np.random.default_rng(1)
    returns, samples = daily(rng), [rng.choice(400, size, replace=False) for size in SIZES]
    together, _ = solve(returns, samples, risks=RISKS[:2])
    monkeypatch.setattr(solver, "room_on", lambda _: 1)
    np.testing.assert_allclose(solve(returns, samples, risks=RISKS[:2])[0], together, atol=1e-11)


def test_an_unconverged_answer_is_an_error(monkeypatch):
    monkeypatch.setattr(newton, "_MOST_STEPS", 0)
    with pytest.raises(FoliogymError, match="gap is still"):
        solve(all_worth_holding(np.random.default_rng(0)), [np.arange(400)])
