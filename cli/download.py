"""`foliogym download`. It imports the library only when it runs, so that help is quick."""

from typing import Annotated

from cyclopts import Parameter

from ..core.quoting import as_typed
from .output.console import say


def download(
    *ticker: Annotated[str, Parameter(help="Yahoo's tickers, or the presets dragon and dow30.")],
    out: Annotated[str, Parameter(help="A .csv, .csv.gz or .parquet file.")] = "prices.csv",
    start: Annotated[str | None, Parameter(help="First day. Default: the earliest that there is.")] = None,
    end: Annotated[str | None, Parameter(help="Last day. Default: the latest close.")] = None,
    overwrite: Annotated[
        bool,
        Parameter(help="Replace the file even if it holds anything that the download lacks.", negative=()),
    ] = False,
) -> None:
    """Download adjusted daily bars from Yahoo Finance. They are for personal use only."""
    from ..markets import download as downloading
    from .output.market_summary import describe_market

    describe_market(downloading.download(ticker, out, start=start, end=end, overwrite=overwrite))
    say(f"Try them: foliogym evaluate hold eg --data {as_typed(out)}")
