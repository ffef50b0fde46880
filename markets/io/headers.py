"""What a column's name says that it holds."""

# ruff: noqa: RUF001

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from ...core.errors import unknown
from ...core.settings import Reading

JOINT = " | "
"""Stands between the asset and the field where two header rows have become one."""

PRICES = ("close", "price", "adjusted")
LABELS = ("id", "asset", "label", "currency", "time")
"""The roles of columns that stay text."""

# Within a role, the surer name comes first. `price` is the close only where nothing else is.
# Other vendors' names are for the user to give, with --columns.
_NAMES = {
    "date": "date datetime timestamp dates tradedate tradingdate pricedate observationdate asofdate datadate "
    "opentime caldt dlycaldt fecha datum data tarih дата 日期 交易日期 日付 날짜 day month year period dt",
    "time": "time hour hora heure uhrzeit zeit czas время 时间",
    "id": "permno permid secid",
    "asset": "tic ticker symbol asset symbols tickers instrument security stock ric tscode",
    "label": "code isin cusip sedol id name fund company",
    "currency": "currency ccy curcd curcdd",
    "open": "open opening pxopen apertura abertura ouverture ouv eröffnung eröffn erster otwarcie açılış откр "
    "开盘 开盘价 始値 시가",
    "high": "high pxhigh max máximo máxima massimo haut plushaut hoch hoog najwyższy yüksek макс 最高 最高价 高値 고가",
    "low": "low pxlow min mínimo mínima bas plusbas tief laag najniższy düşük мин 最低 最低价 安値 저가",
    "close": "close closing closelast pxlast cierre fechamento clôture schluss schlusskurs chiusura slotkoers "
    "zamknięcie kapanış закрытие 收盘 收盘价 終値 종가",
    "price": "price prices last settle nav prc px value último dernier zuletzt ostatnio kurs preis precio preço "
    "prix cours prezzo şimdi цена",
    "volume": "volume vol pxvolume volumen wolumen volumi hacim объём 成交量 出来高 거래량",
    "return": "totalreturn ret return returns dailyreturn monthlyreturn logreturn",
    "previous": "previousclose prevclose preclose",
    "delisting": "delistingreturn dlret",
    "change": "change chg changepercent var",
    "quote": "bid ask",
}
_OF_A_BAR = {"open", "high", "low", "volume"}
_ADJUSTED = re.compile(
    "(?<!un)(?<!non)(?<!not)(?:split|dividend)?(?:adjusted|adj|ajustado|ajuste|bereinigter|bereinigt)"
)


def key_of(name: str) -> str:
    """The name without letter case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


def word_of(name: str) -> str:
    """The key without what vendors add: a number in front or behind, or a unit."""
    return key_of(re.sub(r"^\d\. |(?<=.)[(\[].*| (in )?(USD|EUR|GBP)$|\.\d$", "", name))


_ROLES = {
    key_of(name): (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())
}


@lru_cache(maxsize=2**14)
def _look_up(name: str) -> tuple[str | None, int]:
    key = word_of(name)
    plain = _ADJUSTED.sub("", key)
    role, rank = _ROLES.get(plain) or _ROLES.get(plain.removesuffix("price")) or (None, 0)
    if key in ("adjusted", "adjcp") or (role in PRICES and _ADJUSTED.search(key_of(name))):
        return "adjusted", rank
    return (role, rank) if plain == key else (None, 0)


def role_of(name: str) -> str | None:
    """One of the roles above, `adjusted` for an adjusted close, or None."""
    return _look_up(name)[0]


def roles_in(names: Iterable[str], reading: Reading) -> dict[str, str]:
    """The column that has each role: the one that the user names, or else the one with the surest name."""
    names, given = list(names), reading.roles
    known = [name for name in names if role_of(name) and name not in given.values()]
    roles = {role_of(name) or "": name for name in sorted(known, key=lambda name: _look_up(name)[1])[::-1]}
    for name in set(given.values()).difference(names, "_"):
        raise unknown("column in --columns", name, names)
    overruled = {"close": ("price", "adjusted"), "asset": ("id",)}
    for role in given:
        roles = {other: name for other, name in roles.items() if other not in overruled.get(role, ())}
    return {role: name for role, name in (roles | given).items() if name != "_"}


def are_fields(names: list[str]) -> bool:
    """Whether a header row names fields, such as Open and Close, rather than assets."""
    roles = [role_of(name) for name in names if name]
    fields = [role for role in roles if role in (*PRICES, *_OF_A_BAR)]
    return any(role in PRICES for role in fields) and 2 * len(fields) >= len(roles)


def assets_and_fields(names: list[str]) -> dict[str, tuple[str, str]]:
    """The parts of names such as SPY_Close, Close.SPY and ('Close', 'SPY'), if some asset has several."""
    if any(JOINT in name for name in names):
        return {
            name: (name.rpartition(JOINT)[0], name.rpartition(JOINT)[2]) for name in names if JOINT in name
        }
    joints = [name for name in names if not name.isalnum() and not role_of(name)]
    for field_first in (False, True):
        cuts = {name: _cuts(name, field_first) for name in joints}
        roles: dict[str, set[str | None]] = {}
        for parts in cuts.values():
            # In PX.TO and LOW US Equity, the first part is a ticker.
            for asset, field in [
                cut for cut in parts if role_of(cut[1]) and not (field_first and is_ticker(cut[1]))
            ][:1]:
                roles.setdefault(asset, set()).add(role_of(field))
        # Gold Price and Small Value are whole names, unless the same asset has a volume or the like.
        assets = {
            asset
            for asset, own in roles.items()
            if own & {"close", "adjusted"} or ("price" in own and own & _OF_A_BAR)
        }
        pairs = {name: cut for name, parts in cuts.items() for cut in parts if cut[0] in assets}
        with_roles = sum(bool(role_of(field)) for _, field in pairs.values())
        if len(pairs) > len(assets) and (not field_first or 2 * with_roles > len(names)):
            return pairs
    return {}


def is_ticker(name: str) -> bool:
    """Whether a header word, such as PX or NAV, is written as a ticker would be."""
    return len(name) < 5 and name.isupper()


def _cuts(name: str, field_first: bool) -> list[tuple[str, str]]:
    """Each way to cut it into an asset and a field; the longest field first, so that Adj Close stays whole."""
    name = re.sub(r"^\('(.*)', '(.*)'\)$", r"\1 \2", name)
    cuts = [
        (name[: mark.start()], name[mark.end() :]) for mark in re.finditer(r"(?<=.)[\s_.:|-]+(?=.)", name)
    ]
    return [(asset, field) for field, asset in reversed(cuts)] if field_first else cuts
