"""`foliogym allocate`. It imports the library only when it runs, so that help is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import SettingError
from ..core.settings import AllocateSettings, settings
from ..core.storage.files import is_same_file
from .flags import OnePolicy, only, with_flags
from .output.console import say

if TYPE_CHECKING:
    from ..evaluation import Allocation

_SHOWN_FROM = 0.00005
_WORTH_A_HINT = 0.01


@settings
class _Output:
    out: str | None = None
    """CSV file to write the weights and orders to."""


@with_flags(_Output, AllocateSettings, common="data holdings cash out", takes_policies=True)
def allocate(*policy: OnePolicy, **options: Any) -> None:
    """Give a policy's target weights at the last close and, from your holdings, the orders."""
    spec, out = only(policy), options.pop("out", None)

    from .. import evaluation
    from ..evaluation.orders.allocation import check_destination

    if out is not None:
        if is_same_file(options.get("holdings"), path := Path(out).expanduser()):
            raise SettingError(f"{out} has your holdings, which would be lost. Choose another --out.")
        check_destination(path)
    allocation = evaluation.allocate(options.pop("data", None), spec, **options)
    if out is not None:
        allocation.save(out)
    _print(allocation, options)
    if out is not None:
        say(f"Wrote {out}.")


def _print(allocation: "Allocation", options: dict[str, Any]) -> None:
    from .output.printing import figures_table, print_table

    in_money, fractional = allocation.wealth != 1, options.get("fractional", False)
    money = "z,.2f" if in_money else "z.3%"
    columns = {
        "held": ("Held", "z.2%"),
        "target": ("Weight", "z.2%"),
        "shares": ("Buy shares", "+z,.6f" if fractional else "+z,.0f"),
        "price": ("Quote", ",.2f"),
        "value": ("Buy value", f"+{money}"),
        "cost": ("Cost", money),
        "after": ("After", "z.2%"),
    }
    frame = allocation.weights.to_frame("target") if allocation.orders is None else allocation.orders
    if not allocation.due:
        frame = frame.filter(["held", "target"])
    shown = frame[(frame.filter(["held", "target"]).abs() >= _SHOWN_FROM).any(axis=1)]
    rows = (
        [str(asset), *(format(row[name], columns[name][1]) for name in frame.columns)]
        for asset, row in shown.sort_values("target", ascending=False, kind="stable").to_dict("index").items()
    )
    last = "" if "end" in options else ", the data's last date"
    print(f"{allocation.policy} at the close of {allocation.date}{last}")
    print_table(figures_table(["Asset"], (columns[name][0] for name in frame.columns), rows))
    hidden = f" Assets near 0%, not shown: {len(frame) - len(shown):,}." if len(shown) < len(frame) else ""
    print(f"\nCash is {1 - allocation.weights.sum():z.2%} of the target.{hidden}")
    if allocation.orders is not None and allocation.due:
        print(f"The orders cost {allocation.cost:{money}}, and leave {allocation.cash_left:{money}} in cash.")
        print(f"The book ends {allocation.off_target:.2%} from its target.")
        if "shares" not in frame:
            print("For orders in whole shares, add a column price, of quotes, to the holdings.")
        elif (
            not fractional
            and min(allocation.off_target or 0, frame.price.sum() / (allocation.wealth or 1)) > _WORTH_A_HINT
        ):
            print("Orders are in whole shares. --fractional allows parts.")
    if allocation.orders is not None and not allocation.due:
        print(f"The book is {allocation.off_target:.2%} from its target.")
        print("No orders: the policy does not trade on this close. --now decides afresh.")
    elif not allocation.due:
        print("The policy does not trade on this close: these are its last weights, as they have drifted.")
    elif allocation.lag:
        print(f"With --lag {allocation.lag}, the backtest trades that many bars after its decision.")
    if allocation.due and allocation.trade_at == "open":
        print(
            f"Trades are at the {'open after those bars' if allocation.lag else 'next open'}. Orders are sized at the last close."
        )
    if allocation.next_rebalance is None:
        print("The file in --rebalance has no later date.")
    else:
        print(f"Next rebalancing day: {allocation.next_rebalance}, or the first trading day after it.")
