"""What a column's name says that it holds."""

# ruff: noqa: RUF001

import re
import unicodedata
from functools import lru_cache

JOINT = " | "
"""Stands between the asset and the field where two header rows have become one."""

# Within a role, the surer name comes first. `price` is the close only where nothing else is.
_NAMES = {
    "date": "date datetime timestamp dates tradedate tradingdate pricedate observationdate asofdate datadate "
    "opentime caldt dlycaldt fecha datum data tarih дата 日期 交易日期 日付 날짜 day month year period dt",
    "time": "time hour hora heure uhrzeit zeit czas время 时间",
    "asset": "tic ticker symbol asset symbols tickers instrument security stock ric tscode",
    "label": "permno code isin cusip sedol id secid name fund company",
    "open": "open opening pxopen apertura abertura ouverture ouv eröffnung eröffn erster otwarcie açılış откр "
    "开盘 开盘价 始値 시가",
    "high": "high pxhigh max máximo máxima massimo haut plushaut hoch hoog najwyższy yüksek макс 最高 最高价 高値 고가",
    "low": "low pxlow min mínimo mínima bas plusbas tief laag najniższy düşük мин 最低 最低价 安値 저가",
    "close": "close closing closelast pxlast cierre fechamento clôture schluss schlusskurs chiusura slotkoers "
    "zamknięcie kapanış закрытие 收盘 收盘价 終値 종가",
    "price": "price prices last settle nav prc px value último dernier zuletzt ostatnio kurs preis precio preço "
    "prix cours prezzo şimdi цена",
    "volume": "volume vol pxvolume volumen wolumen volumi hacim объём 成交量 出来高 거래량",
    "return": "return returns ret dailyreturn monthlyreturn totalreturn logreturn",
    "change": "change chg changepercent percentchange var",
    "quote": "bid ask",
}
_ADJUSTED = re.compile("(?<!un)(?:split|dividend)?(?:adjusted|adj|ajustado|ajuste|bereinigter|bereinigt)")


def key_of(name: str) -> str:
    """The name without letter case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


_ROLES = {
    key_of(name): (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())
}


@lru_cache(maxsize=2**14)
def _look_up(name: str) -> tuple[str | None, int]:
    # Alpha Vantage numbers its columns, and many vendors add a unit in brackets.
    name = re.sub(r"^\d\. ", "", name.strip())
    for key in (key_of(name), key_of(re.sub(r"[(\[].*| (in )?(USD|EUR|GBP)$", "", name))):
        plain = _ADJUSTED.sub("", key)
        role, rank = _ROLES.get(plain) or _ROLES.get(plain.removesuffix("price")) or (None, 0)
        if key in ("adjusted", "adjcp") or (plain != key and role in ("close", "price")):
            return "adjusted", rank
        if role and plain == key:
            return role, rank
    return None, 0


def role_of(name: str) -> str | None:
    """One of the roles above, `adjusted` for an adjusted close, or None."""
    return _look_up(name)[0]


def named(names: list[str], *roles: str) -> list[str]:
    """Those of `names` that have one of these roles, the surest first."""
    found = [name for name in names if role_of(name) in roles]
    return sorted(found, key=lambda name: (roles.index(role_of(name) or ""), _look_up(name)[1]))


def are_fields(names: list[str]) -> bool:
    """Whether a header row names fields, such as Open and Close, rather than assets."""
    names = [name for name in names if name]
    fields = named(names, "close", "adjusted", "price", "open", "high", "low", "volume")
    return bool(named(fields, "close", "adjusted", "price")) and 2 * len(fields) >= len(names)


def asset_and_field(name: str) -> tuple[str, str] | None:
    """The parts of a name such as AAPL_Close, Close.AAPL or ('Close', 'AAPL')."""
    if JOINT in name:
        asset, _, field = name.rpartition(JOINT)
        return asset, field
    if name.isalnum() or role_of(name):
        return None
    name = re.sub(r"^\('(.*)', '(.*)'\)$", r"\1 \2", name)
    cuts = [(name[: mark.start()], name[mark.end() :]) for mark in re.finditer(r"[\s_.:|-]+", name)]
    # The longest field is tried first, so that Adj Close is not cut in two.
    for asset, field in [*cuts, *(cut[::-1] for cut in reversed(cuts))]:
        if asset and role_of(field) in ("open", "high", "low", "close", "adjusted", "price", "volume"):
            return asset, field
    return None
