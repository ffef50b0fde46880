"""The days that fitting or tuning has used, on which no test may fall."""

from typing import NamedTuple

from ...agents import Policy, Run
from ...markets import Market
from ...markets.calendar import day_text
from ...markets.windows import is_comparable, last_row_by


class Seen(NamedTuple):
    """The last row that has been used, and the words for it."""

    row: int
    how: str
    comparable: bool = True
    """False if one of the policy and the data has dates, and the other row numbers. Any row may then be used."""


def last_seen(market: Market, policy: Policy, tuned_until: object, run: Run | None) -> Seen:
    uses = [Seen(-1, "not fitted")]
    if tuned_until is not None:
        uses.append(
            Seen(last_row_by(market, tuned_until, "tuned-until"), f"tuned on days up to {tuned_until}")
        )
    days = {"fitted": policy.fitted_until, "tuned": run and run.record.tuned_until}
    recorded = {verb: day_text(day) for verb, day in days.items() if day is not None}
    # A run's own last day shows which kind its days are: 2018 may be a year or a row.
    own_day = str(run.fitted_until if run else policy.fitted_until)
    if recorded and not is_comparable(market, own_day):
        kinds = (
            "row numbers, and this data has dates" if own_day.isdigit() else "dates, and this data has none"
        )
        return Seen(len(market) - 1, f"{next(iter(recorded))} on data with {kinds}", comparable=False)
    uses += [Seen(last_row_by(market, day), f"{verb} on days up to {day}") for verb, day in recorded.items()]
    return max(uses, key=lambda use: use.row)
