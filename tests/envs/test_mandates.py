"""The books under random combinations of all terms."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import torch
from mandate_case import BARS, FIRST, GROUPS, Case, case_of, count

from foliogym.agents import Plan
from foliogym.envs.lanes import Lanes
from foliogym.evaluation.limits import BREACH_COLUMNS, compliance

SEEDS = range(50)
MEMBERS = {name: np.isin(range(7), [int(asset[1]) for asset in assets]) for name, assets in GROUPS.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_books_equal_a_count_of_shares_and_cash(seed):
    case = case_of(seed)
    counted, book = count(case), case.book
    bars = len(counted.wealth)
    np.testing.assert_allclose(case.terms.capital * book.growth.cumprod(0)[:bars], counted.wealth, rtol=1e-9)
    kinds = torch.stack(
        [book.cost - book.impact - book.fees - book.borrowing, book.impact, book.fees, book.borrowing], 1
    )
    np.testing.assert_allclose(kinds[:bars], counted.costs / counted.at_trade[:, None], atol=1e-11)
    np.testing.assert_allclose(
        book.turnover[:bars], np.abs(counted.orders).sum(1) / counted.at_trade, atol=1e-9
    )
    assert counted.orders.any()


@pytest.mark.parametrize("seed", SEEDS)
def test_orders_keep_to_prices_volumes_members_and_turnover(seed):
    case = case_of(seed)
    terms, counted = case.terms, count(case)
    bars = len(counted.wealth)
    rows, orders, weights = slice(FIRST, FIRST + bars), counted.orders, case.book.weights.numpy()[:bars]
    assert not orders[~counted.priced].any()
    outside = ~case.members()[rows]
    assert not (outside & (orders * weights > 1e-6)).any()
    if terms.max_participation:
        assert (np.abs(orders) <= 0.05 * np.nan_to_num(case.liquidity()[1][rows]) * (1 + 1e-9)).all()
    else:
        assert np.abs(weights[outside & counted.priced]).max(initial=0) < 1e-12
    if not (case.shorts or case.market.relisted.any()):
        assert weights.min() > -1e-12 and weights.sum(axis=1).max() < 1 + 1e-9


def ranges(terms):
    if not terms.group_limits:
        return {}
    return (
        dict.fromkeys(GROUPS, (0, 0))
        if "*" in terms.group_limits
        else {"stocks": (-9, 0.55), "bonds": (0.15, 0.4)}
    )


def covariance_and_benchmark(case, row):
    day = row - case.terms.lag
    returns = case.market.close.iloc[: day + 1].pct_change()
    members = case.members()
    benchmark = members[day] * members[row] / members[day].sum() * (case.terms.benchmark == "equal")
    return returns.cov().to_numpy() * case.market.periods_per_year, benchmark


@pytest.mark.parametrize("seed", SEEDS)
def test_limits_hold_after_every_decision_that_can_be_traded_in_full(seed):
    case = Case(seed, awkward=False, max_participation=None, band=None)
    terms, weights = case.terms, case.book.weights.numpy()
    for row in case.trade_rows:
        after = weights[row - FIRST]
        assert after.max() <= (terms.max_weight or 9) + 1e-9
        for name, (low, high) in ranges(terms).items():
            assert low - 1e-9 <= after @ MEMBERS[name] <= high + 1e-9
        if terms.max_tracking_error:
            covariance, benchmark = covariance_and_benchmark(case, row)
            assert (
                np.sqrt((after - benchmark) @ covariance @ (after - benchmark))
                <= terms.max_tracking_error + 1e-9
            )
        if (
            weights[: row - FIRST].any()
            and (terms.max_turnover or 9) + 1e-9 < case.book.turnover[row - FIRST]
        ):
            # Only to meet the other limits: no book within them is within reach.
            assert nearest(case, row, count(case), after.sum(), exact_sum=False) is None


def nearest(case, row, counted, invested, exact_sum=True):
    """By a general solver, in shares of the wealth that the trade leaves."""
    terms, bar = case.terms, row - FIRST
    left = counted.at_trade[bar] - counted.costs[bar, :3].sum()
    held = case.book.weights[bar].numpy() - counted.orders[bar] / left
    target, weights = case.targets[np.searchsorted(case.trade_rows, row)], cp.Variable(7)
    rules = [
        weights <= (terms.max_weight or 9) * case.members()[row],
        weights >= -9 * case.shorts * case.members()[row],
    ]
    rules += [cp.sum(weights) == invested if exact_sum else cp.sum(weights) <= max(target.sum(), 1)]
    for name, (low, high) in ranges(terms).items():
        rules += [weights @ MEMBERS[name] >= low, weights @ MEMBERS[name] <= high]
    if terms.max_tracking_error:
        covariance, benchmark = covariance_and_benchmark(case, row)
        rules.append(
            cp.norm(np.linalg.cholesky(covariance).T @ (weights - benchmark)) <= terms.max_tracking_error
        )
    if terms.max_turnover and case.book.weights[:bar].any():
        rules.append(cp.norm1(weights - held) <= terms.max_turnover * counted.at_trade[bar] / left)
    cp.Problem(cp.Minimize(cp.sum_squares(weights - target)), rules).solve(
        "CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11
    )
    return weights.value


@pytest.mark.parametrize("seed", range(30))
def test_the_projection_equals_a_convex_solvers(seed):
    case = Case(
        seed,
        awkward=False,
        max_participation=None,
        band=None,
        universe=None,
        rebalance=20,
        benchmark="equal",
        group_limits="stocks=..0.55,bonds=0.15..0.4",
    )
    case.shorts, case.targets = False, case.rng.dirichlet(np.full(7, 2), len(case.targets))
    case.book = case.scenario.replay(case.targets)
    counted, compared = count(case), 0
    for row in case.trade_rows:
        if (expected := nearest(case, row, counted, 1)) is not None:
            np.testing.assert_allclose(case.book.weights[row - FIRST], expected, atol=2e-6)
            compared += 1
    assert compared


@pytest.mark.parametrize("seed", SEEDS)
def test_a_cut_order_passes_no_limit_that_the_book_was_within(seed):
    case = Case(
        seed,
        awkward=False,
        max_participation=0.05,
        universe=None,
        max_tracking_error=None,
        group_limits="stocks=..0.55,bonds=0.15..0.4",
    )
    counted, weights = count(case), case.book.weights.numpy()
    left = counted.at_trade - counted.costs[:, :3].sum(axis=1)
    before = weights - counted.orders / left[:, None]
    for name, (low, high) in ranges(case.terms).items():
        was, now = (
            np.maximum(low - own @ MEMBERS[name], own @ MEMBERS[name] - high).clip(min=0)
            for own in (before, weights)
        )
        assert (
            now <= was + 1e-9 + (was > 0) * case.book.cost.numpy()
        ).all()  # Its cost must come from somewhere.


@pytest.mark.parametrize("seed", SEEDS)
def test_replay_equals_stepping(seed):
    case = case_of(seed)
    scenario, book, counted = case.scenario, case.book, count(case)
    trades, lanes = case.trade_rows - FIRST, Lanes(scenario, gross_exposure=3 if case.shorts else 1)
    wealth, state = np.append(counted.at_trade, counted.wealth[-1]), lanes.start(1, np.random.default_rng(0))
    for decision, (bar, until) in enumerate(zip(trades, [*trades[1:], BARS - 1 - FIRST], strict=True)):
        if until >= len(wealth) or not wealth[until]:
            break
        np.testing.assert_allclose(
            lanes.seen_holdings(state)[0], counted.seen[scenario.days[decision] - FIRST], atol=1e-9
        )
        state, step = lanes.step(state, torch.tensor(case.targets[decision : decision + 1]))
        np.testing.assert_allclose(step.weights[0], book.weights[bar], atol=1e-9)
        assert step.wealth.item() == pytest.approx(wealth[until] / wealth[trades[0]], rel=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_cutting_the_data_changes_nothing_before_the_cut(seed):
    whole, part = case_of(seed).book, Case(seed, bars=90 + seed).book
    bars = len(part.growth)
    np.testing.assert_allclose(part.growth, whole.growth[:bars], rtol=1e-10)
    np.testing.assert_allclose(part.weights, whole.weights[:bars], atol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_lanes_side_by_side_equal_lanes_alone(seed):
    case = case_of(seed)
    lanes, targets = Lanes(case.scenario, gross_exposure=3), torch.tensor(case.targets)

    def played(starts):
        state = lanes.starting_at(torch.tensor(starts))
        for _ in range(2):
            state, _ = lanes.step(state, targets[state.decision])
        return torch.cat([state.wealth[:, None], lanes.seen_holdings(state)], 1)

    starts = [0, 1, lanes.decisions - 2]
    torch.testing.assert_close(
        played(starts), torch.cat([played([start]) for start in starts]), atol=1e-9, rtol=0
    )


@pytest.mark.parametrize("seed", range(30))
def test_the_gradient_equals_finite_differences(seed):
    case = Case(seed, fee_per_trade=0, awkward=False)
    lanes, rng = Lanes(case.scenario, gross_exposure=3), np.random.default_rng(seed)
    scores, direction = (torch.tensor(rng.normal(size=(2, 1, 7))) for _ in range(2))

    def growth(scores):
        state = lanes.starting_at(torch.tensor([1]))
        for own in scores:
            state, _ = lanes.step(state, own.softmax(-1) - case.shorts * (-own).softmax(-1))
        return state.wealth.log().sum()

    growth(scores.requires_grad_()).backward()
    with torch.no_grad():
        expected = (growth(scores + 1e-5 * direction) - growth(scores - 1e-5 * direction)) / 2e-5
    # Wealth is held fixed where it sets costs and caps.
    assert (scores.grad * direction).sum().item() == pytest.approx(expected.item(), rel=0.03, abs=2e-5)


@pytest.mark.parametrize("seed", range(20))
def test_the_reported_breaches_are_the_bars_outside_a_group_limit(seed):
    case = Case(seed, group_limits="stocks=..0.55,bonds=0.15..0.4", benchmark="equal")
    found = pd.DataFrame(
        compliance(case.scenario, Plan(case.targets), case.book).breaches, columns=BREACH_COLUMNS
    )
    alive = case.book.growth.cumprod(0).numpy() > 0
    net = case.book.weights.numpy()[alive][case.trade_rows[0] - FIRST :] @ MEMBERS["bonds"]
    assert found.bars[found.limit == "bonds"].sum() == ((net < 0.15 - 1e-8) | (net > 0.4 + 1e-8)).sum()
