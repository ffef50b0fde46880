"""What was read, in a line or two."""

from ...markets import Market
from ...markets.summary import bar_size, particulars
from .console import say


def describe_market(market: Market) -> None:
    source = "example data, which holds only survivors" if market.source == "example" else market.source
    say(f"Prices: {market}, {bar_size(market.dates)}, {market.periods_per_year:g} bars a year ({source}).")
    if details := particulars(market):
        say(" ".join(details))
