"""Tables on standard output. A user's names stay text, and no figure is cut to fit."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def plain_console() -> Console:
    return Console(highlight=False, markup=False, emoji=False)


def figures_table(labels: Sequence[str], titles: Iterable[str], rows: Iterable[Iterable[str]]) -> Table:
    """Columns of `labels` on the left, then those of figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for label in labels:
        table.add_column(label, no_wrap=True)
    for title in titles:
        table.add_column(title, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    return table


def width_of(table: Table) -> int:
    out = plain_console()
    return out.measure(table, options=out.options.update(max_width=10_000)).maximum


def print_table(table: Table) -> None:
    out = plain_console()
    out.width = max(out.width, width_of(table))
    out.print()
    out.print(table)
