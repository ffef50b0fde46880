"""One market in random mixes of forms; and damaged files."""

import csv
import gzip
import io
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym.core.errors import DataError, FoliogymError
from foliogym.markets import load_market

DATE_FORMS = {
    None: [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%a, %d %b %y"),
        *("%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00Z", "%Y-%m-%d 00:00:00+09:00", "%Y-%m-%d 16:00"),
    ],
    "dmy": ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%y"],
    "mdy": ["%m/%d/%Y", "%m/%d/%y", "%m/%d/%Y 12:00:00 AM"],
}
FIELDS = {"Open": 1.01, "High": 1.03, "Low": 0.97, "Close": 1}


def clean_market(rng):
    names = sorted(rng.sample(["NA", "TRUE", "0700", "BRK.B", "GC=F", "Nestlé", "LOW", "7203", "NULL"], 3))
    close = (random_prices(rng.choice([7, 30]), 3, rng.randrange(99)) * [1, 25, 0.05]).round(2)
    close.iloc[:2, 1] = close.iloc[4, 2] = np.nan
    return close.set_axis(names, axis=1)


class Writer:
    """One person's habits."""

    def __init__(self, rng):
        self.rng, pick = rng, rng.choice
        self.order = pick(list(DATE_FORMS))
        self.date_form, self.decimal = pick(DATE_FORMS[self.order]), pick(["point", "comma"])
        self.thousands = pick(["", "", " ", "\u00a0", "'", "," if self.decimal == "point" else "."])
        self.money, self.gap = (
            pick(["{}", "{}", "${}", "{} €", "USD {}"]),
            pick(["", "null", ".", "#N/A", "NaN", "-"]),
        )
        self.case, self.pad = pick([str, str.upper, str.lower]), pick(["", "", " "])
        self.suffix = pick([".csv", ".csv", ".csv", ".tsv", ".txt", ".csv.gz", ".xlsx", ".parquet"])
        self.separator, self.quoting = pick(",;\t|"), pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        self.encoding, self.line_end = (
            pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
            pick(["\n", "\r\n", "\r"]),
        )
        self.titles = pick(
            [[], [], [["Price history"], []], [["Exported", "2024-05-06"], ["Rows: 30; all"], [""]]]
        )
        self.footers = pick([[], [], [[], ["Source: a vendor, 2024"]], [["Total", "1234"]]])
        self.step, self.holes, self.adjusted = pick([1, -1]), pick([0, 0, 0.2]), pick([False, True])

    def cell(self, value):
        if isinstance(value, pd.Timestamp):
            return value.strftime(self.date_form)
        if isinstance(value, str):
            return value
        if np.isnan(value):
            return self.gap
        marks = {",": self.thousands, ".": "." if self.decimal == "point" else ","}
        return self.money.format(f"{value:,.4f}".translate(str.maketrans(marks)))

    def write(self, stem, headers, rows):
        path, rows = stem.with_name(stem.name + self.suffix), rows[:: self.step]
        if self.suffix == ".parquet":
            columns = pd.MultiIndex.from_arrays(headers[:2]) if len(headers) > 1 else headers[0]
            table = pd.DataFrame(rows, columns=columns)
            (
                table.iloc[:, 1:].set_axis(table.iloc[:, 0].rename("Date")) if len(headers) > 1 else table
            ).to_parquet(path)
            return
        if self.suffix != ".xlsx" or self.rng.random() < 0.3:
            rows = [[self.cell(value) for value in row] for row in rows]
        lines = [*self.titles, *[[name and self.pad + name + self.pad for name in row] for row in headers]]
        for row in rows:
            lines += (
                [row, self.rng.choice([[], [""] * len(row)])] if self.rng.random() < self.holes else [row]
            )
        lines += self.footers
        if self.suffix == ".xlsx":
            sheet = pd.DataFrame([dict(enumerate(line)) for line in lines], dtype=object).replace(
                "#N/A", None
            )
            sheet.to_excel(path, header=False, index=False)
            return
        text = io.StringIO()
        csv.writer(
            text, delimiter=self.separator, quoting=self.quoting, lineterminator=self.line_end
        ).writerows(lines)
        data = text.getvalue().encode(self.encoding)
        path.write_bytes(gzip.compress(data) if self.suffix == ".csv.gz" else data)

    def write_market(self, close, folder):
        """Give the path, and whether opens, highs and lows were written."""
        factors = (
            {name: 2 * factor for name, factor in FIELDS.items()} | {"Adj Close": 1}
            if self.adjusted
            else FIELDS
        )
        date, fields = self.case("Date"), [self.case(name) for name in factors]

        def bar(price):
            return [price * factor for factor in factors.values()]

        layout = self.rng.choice(["wide", "long", "files", "yfinance"])
        if layout == "wide":
            self.write(folder / "all", [[date, *close]], [list(row) for row in close.itertuples()])
        elif layout == "long":
            rows = [
                [day, asset, *bar(price)] for asset in close for day, price in close[asset].dropna().items()
            ]
            self.write(folder / "all", [[date, self.case("Ticker"), *fields]], rows)
        elif layout == "files":
            for asset in close:
                self.write(
                    folder / asset,
                    [[date, *fields]],
                    [[day, *bar(price)] for day, price in close[asset].items()],
                )
        else:
            headers = [["Price", *fields * 3], ["Ticker", *np.repeat(close.columns, len(fields)).tolist()]]
            rows = [
                [day, *(x for price in prices for x in bar(price))] for day, *prices in close.itertuples()
            ]
            self.write(
                folder / "all", [*headers[:: self.rng.choice([1, -1])], [date, *[""] * 3 * len(fields)]], rows
            )
        return (folder if layout == "files" else folder / f"all{self.suffix}"), layout != "wide"


def check_forms(seed, folder):
    rng = random.Random(seed)
    close, writer = clean_market(rng), Writer(rng)
    path, has_bars = writer.write_market(close, folder)
    try:
        market = load_market(path)
    except DataError as error:
        assert "`date_order=" in str(error)
        assert writer.order and close.index.day.max() <= 12
        market = load_market(path, date_order=writer.order)
    clean = load_market(close)
    pd.testing.assert_frame_equal(market.close, clean.close, check_exact=True, check_freq=False)
    assert (market.digest, market.periods_per_year) == (clean.digest, clean.periods_per_year)
    factors = FIELDS | {"Unadjusted_Close": 2}
    assert (
        list(market.columns)
        == ["open", "high", "low", "unadjusted_close"][: has_bars * (3 + writer.adjusted)]
    )
    for name, frame in market.columns.items():
        np.testing.assert_allclose(frame, close * factors[name.title()])


@pytest.mark.parametrize("seed", range(250))
def test_any_mix_of_forms_gives_the_same_market(seed, tmp_path):
    check_forms(seed, tmp_path)


def damaged(data, rng):
    for _ in range(rng.choice([1, 1, 3, 10])):
        at, length = rng.randrange(len(data) + 1) // rng.choice([1, 1, 10]), rng.choice([1, 2, 20])
        scrap = rng.choice(
            [b'"', b"\n", b",", b";", b"\0", b"-", b" ", b"1e999", b"9" * 30, b"date", b"%", b"\xc2\xb2"]
        )
        head, tail = data[:at], data[at:]
        data = rng.choice(
            [
                head,
                tail,
                head + tail[length:],
                head + scrap + tail,
                head + rng.randbytes(length) + tail[length:],
                head + data,
            ]
        )
    return data


def check_damage(seed, folder):
    """Give how many of the damaged copies were refused."""
    rng, refused = random.Random(seed), 0
    Writer(rng).write_market(clean_market(rng), folder)
    path = min(folder.iterdir())
    sound = path.read_bytes()
    for _ in range(12):
        path.write_bytes(damaged(sound, rng))
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                market = load_market(folder, values=rng.choice([None, None, None, "percent-returns"]))
        except FoliogymError as error:
            assert "\n" not in str(error)
            refused += 1
        else:
            assert market.dates.is_monotonic_increasing and market.dates.is_unique
            assert np.isfinite(market.relatives).all() and market.periods_per_year > 0
    return refused


def test_damaged_files_raise_only_our_own_errors(tmp_path_factory):
    assert sum(check_damage(seed, tmp_path_factory.mktemp("damaged")) for seed in range(80)) > 400
