"""Which policies beat the benchmark significantly, after a multiple-testing correction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...agents.rl.agent import Agent
from ...core.quoting import money
from ...envs.simulator.benchmarks import equal_weights
from ..metrics import log_growth
from ..performance import BENCHMARK, Performance
from .significance import (
    FEWEST_BARS,
    LEVEL,
    ROUNDING,
    bootstrap_leads,
    expected_max_sharpe,
    probabilistic_sharpe,
)
from .stress import break_even_bps, capacity, capacity_curves, cost_lines, delayed_performance

_STATIC_TURNOVER = 0.02
_YEARS_TO_SEE_CRASHES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """A backtest's significance tests and robustness checks.

    A lead is the annualised active log return: log growth less the benchmark's, after costs.
    """

    sentence: str
    cautions: list[str]
    winners: list[str]
    """The policies whose `p_value` is 0.05 or less, the largest lead first."""
    table: pd.DataFrame
    """A row per policy, with the columns that `metrics.csv` adds to `Result.metrics`."""
    trials: int
    """Trials counted in the deflated Sharpe ratio: the policies, their seeds, and earlier trials."""
    cost_lines: pd.DataFrame
    """Each policy's lead when trading is `free`, and what it loses `per_bp` of cost."""
    capacity: pd.DataFrame
    """With market impact, each policy's lead by starting capital. Else it is empty."""

    def __repr__(self) -> str:
        return "\n".join([self.sentence, *self.cautions])


def judge(result: Performance) -> Verdict:
    """Test each policy's lead over the benchmark, and its sensitivity to costs and delay."""
    metrics, periods = result.metrics, result.scenario.periods_per_year
    labels = list(result.policies)
    tried = ~metrics.hindsight[labels].to_numpy(bool)
    contenders = tried & ~metrics.in_sample[labels].to_numpy(bool)

    growth = log_growth(result.returns.to_numpy())
    leads = growth[:, :-1] - growth[:, -1:]
    leads[:, np.abs(leads).max(axis=0) <= ROUNDING] = 0
    test = bootstrap_leads(leads, contenders, result.scenario.seed)
    table = pd.DataFrame(
        {
            "lead": leads.mean(axis=0) * periods,
            "lead_low": test.low * periods,
            "lead_high": test.high * periods,
            "p_value": test.p_value,
        },
        labels,
    )

    earlier = result.trials
    sharpes = np.array([*metrics.sharpe[labels][tried], *result.seeds.get("sharpe", ())]) / np.sqrt(periods)
    hurdle = expected_max_sharpe(sharpes, earlier, len(leads))
    deflated = {
        label: probabilistic_sharpe(result.returns[label].to_numpy() - result.cash_returns, hurdle)
        for label in [*table.index[contenders], BENCHMARK]
    }
    table["deflated_sharpe"] = [deflated.get(label, np.nan) for label in labels]

    lines = cost_lines(result)
    table["break_even_bps"] = [
        break_even_bps(result, label, lead, lines.free[label], lines.per_bp[label]) if own.any() else 0.0
        for label, lead, own in zip(labels, table.lead, leads.T, strict=True)
    ]
    table = table.join(delayed_performance(result))
    if not (curves := capacity_curves(result)).empty:
        table["capacity"] = [capacity(result, curves[label]) for label in labels]
    table["static"] = [_is_static(result, label) for label in labels]

    winners = list(table[(table.p_value <= LEVEL) & (table.lead > 0)].lead.sort_values(ascending=False).index)
    sentence, cautions = _sentence(table, winners, len(leads)), _cautions(table, winners, earlier)
    if not curves.empty and (leader := _leader(table, winners)):
        cautions.append(_capacity_sentence(leader, table.capacity[leader], curves.index[-1]))
    if winners and (years := len(leads) / periods) < _YEARS_TO_SEE_CRASHES:
        cautions.append(
            f"A test sees only what happened. A crash that comes once in {max(round(2 * years), 2)} years would more "
            "likely than not be missing from this window, and a lead can be the pay for bearing one."
        )
    table = table.reindex(metrics.index).assign(static=lambda rows: rows.static.eq(True))
    table.loc[BENCHMARK, ["lead", "deflated_sharpe"]] = [0.0, deflated[BENCHMARK]]
    return Verdict(sentence, cautions, winners, table, len(sharpes) + earlier, lines, curves)


def _is_static(result: Performance, label: str) -> bool:
    """Whether this is an agent whose weights are, on average, within 2% turnover of their own mean."""
    if not all(isinstance(part, Agent) for _, part in result.policies[label].fitted_parts()):
        return False
    scenario, targets = result.scenario, result.plans[label].targets
    # Listings move even equal weights, so that much does not count.
    tilts = targets - equal_weights(scenario.market.investable[scenario.days])
    return len(targets) > 1 and any(
        np.abs(rows - rows.mean(axis=0)).sum(axis=1).mean() / 2 < _STATIC_TURNOVER
        for rows in (targets, tilts)
    )


def _sentence(table: pd.DataFrame, winners: list[str], bars: int) -> str:
    tested = table[table.p_value.notna()]
    if tested.empty:
        return "There is no verdict: no policy was tested on days that it had not seen."
    if bars < FEWEST_BARS:
        return f"Nothing beat the benchmark with confidence: a test needs {FEWEST_BARS} bars, and there are {bars}."

    def figures(label: str) -> str:
        return f"{label} ({tested.lead[label]:+.2%} a year, p = {tested.p_value[label]:.2g})"

    if winners:
        *others, last = [*map(figures, winners[:3]), *([f"{len(winners) - 3} more"] if winners[3:] else [])]
        names = f"{', '.join(others)} and {last}" if others else last
        among = f", allowing for the {len(tested)} policies compared" if len(tested) > 1 else ""
        return f"{names} beat the benchmark with {1 - LEVEL:.0%} confidence{among}."
    ahead = tested[tested.lead > 0]
    if ahead.empty:
        return "Nothing beat the benchmark: no policy that was tested ended ahead of it."
    nearest = str(ahead.sort_values(["p_value", "lead"], ascending=[True, False]).index[0])
    return f"Nothing beat the benchmark with confidence: the lead of {figures(nearest)} may be luck."


def _leader(table: pd.DataFrame, winners: list[str]) -> str | None:
    """The first winner, or else the tested policy with the largest lead at any capital."""
    ahead = table[table.p_value.notna() & (table.capacity > 0)].sort_values("lead", ascending=False)
    return next(iter([*winners, *ahead.index]), None)


def _capacity_sentence(label: str, capital: float, most_tried: float) -> str:
    if capital == np.inf:
        return f"With the same decisions, {label} keeps a lead up to a capital of {money(most_tried)}, the most tried."
    return (
        f"With the same decisions, market impact ends the lead of {label} at a capital of {money(capital)}."
    )


def _cautions(table: pd.DataFrame, winners: list[str], earlier: int) -> list[str]:
    cautions, compared = [], table.p_value.count()
    for label in winners:
        if 1 - (1 - table.p_value[label]) ** (1 + earlier / compared) > LEVEL:
            cautions.append(
                f"If the {earlier:,} earlier trials were judged on these days too, the lead of {label} may be luck."
            )
        if table.delayed_lead[label] <= 0:
            cautions.append(f"{label} loses its lead when traded a bar later.")
    cautions += [
        f"The weights of {label} hardly move: it acts as a fixed portfolio, whatever it observes."
        for label in table.index[table.static.to_numpy(bool)]
    ]
    return cautions
