"""Online portfolio selection: rules that update once a bar, from the first bar of the data."""

NAMES = {
    "up": ".online.universal:UP",
    "eg": ".online.winners:EG",
    "ons": ".online.winners:ONS",
    "anticor": ".online.anticor:Anticor",
    "anticor2": ".online.anticor:Anticor2",
    "pamr": ".online.losers:PAMR",
    "pamr2": ".online.losers:PAMR2",
    "cwmr": ".online.losers:CWMR",
    "olmar": ".online.losers:OLMAR",
    "olmar2": ".online.losers:OLMAR2",
    "bk": ".online.patterns.policies:BK",
    "bnn": ".online.patterns.policies:BNN",
    "corn": ".online.patterns.policies:CORN",
    "corn-k": ".online.patterns.policies:CORNK",
    "racorn-k": ".online.patterns.policies:RACORNK",
    "racorn-c-k": ".online.patterns.policies:RACORNCK",
    "best-stock": ".online.hindsight:BestStock",
    "bcrp": ".online.hindsight:BCRP",
}

_WINNERS = ("up", "eg", "ons")
_LOSERS = ("anticor", "anticor2", "pamr", "pamr2", "cwmr", "olmar", "olmar2")
_PATTERNS = ("bk", "bnn", "corn-k", "racorn-k", "racorn-c-k")

GROUPS = {
    "follow-winner": _WINNERS,
    "follow-loser": _LOSERS,
    "pattern-matching": _PATTERNS,
    # The sixteen rows of the RACORN-K paper's table.
    "online": ("hold", "equal", *_WINNERS, *(name for name in _LOSERS if name != "pamr"), *_PATTERNS),
    "hindsight": ("best-stock", "bcrp"),
}
