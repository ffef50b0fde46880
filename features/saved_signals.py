"""What a saved run records of a signal, and where it finds the values again."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import RunError, some_of
from ..core.notes import note
from .signal_tables import SignalTable, is_table, read_signals, with_tables_read
from .signals import Signal

Record = Mapping[str, Any]


def record_of(signal: Signal, until: str) -> dict[str, Any]:
    """The digest is of the values `until` training ended, so that the file may grow."""
    place = {"name": signal.name, "layout": signal.layout, "file": signal.file}
    return place | {"until": until, "digest": signal.digest(until)}


def is_recorded_signal(value: Any) -> bool:
    return isinstance(value, dict) and "layout" in value and "until" in value


def tables_among(specs: Iterable[Any]) -> list[SignalTable]:
    return with_tables_read(filter(is_table, specs))


def replacements(records: Sequence[Record], tables: Sequence[SignalTable]) -> dict[str, SignalTable]:
    """Which of the tables supplies each of a run's signals.

    They are matched by name. A wide table is named after its file, so one that is left over stands for the
    run's wide signal, if there is no doubt.
    """
    found: dict[str, SignalTable] = {}
    for record in records:
        for table in (table for table in tables if table.has(record["name"], record["layout"])):
            if (other := found.setdefault(record["name"], table)) is not table:
                raise RunError(f"Both {other} and {table} have the signal '{record['name']}'. Give one.")
    wanted = [one["name"] for one in records if one["layout"] == "wide" and one["name"] not in found]
    spare = [one for one in tables if one.may_be_wide and one not in found.values()]
    if wanted and spare and len(wanted) + len(spare) > 2:
        raise ambiguous(spare, wanted)
    return found | dict(zip(wanted, spare, strict=False))


def ambiguous(tables: Iterable[SignalTable], names: Iterable[str]) -> RunError:
    return RunError(
        f"It is not clear which signal ({some_of(names)}) is meant by {some_of(tables)} in --features. "
        "Name each file after its signal, or give a long table with a column of that name."
    )


def restored(records: Sequence[Record], given: Iterable[Any] = ()) -> dict[str, Signal]:
    """A run's signals by name: from the tables among the features `given`, or else from their own files."""
    supplied, files, signals = replacements(records, tables_among(given)), {}, {}
    for record in records:
        name, layout, file = record["name"], record["layout"], record["file"]
        if (table := supplied.get(name)) is None:
            table = files[file] = files.get(file) or _own_table(name, file)
            if not table.has(name, layout):
                raise RunError(f"{table} no longer has the run's signal '{name}'. Give it with --features.")
        signals[name] = from_table(table, record)
    return signals


def from_table(table: SignalTable, record: Record) -> Signal:
    name, until = record["name"], record["until"]
    signal = table.signal(name, record["layout"])
    if not table.has(name, record["layout"]):
        note(f"The run's signal '{name}' is read from {table}.")
    if signal.digest(until) != record["digest"]:
        note(f"Up to {until}, the signal {signal} differs from what the run was trained on.")
    return signal


def _own_table(name: str, file: str | None) -> SignalTable:
    if file is None:
        raise RunError(
            f"This run was trained on the signal '{name}' from a DataFrame or Series, which a run does not hold. "
            "Give it again with --features, as a table or a file."
        )
    if not Path(file).is_file():
        raise RunError(
            f"This run reads the signal '{name}' from {file}, which is gone. Give it with --features."
        )
    return read_signals(Path(file))
