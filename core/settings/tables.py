"""Terms that are tables: a file's path, or the table itself as CSV text, which a run can store."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import WrapValidator

from .specs import parse_pairs
from .units import WEIGHT

_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", ".parquet", ".xlsx", ".xls")


def _names_a_table(value: Any) -> bool:
    named = isinstance(value, str) and (is_inline(value) or value.lower().endswith(_SUFFIXES))
    # Unlike Path.is_file, this takes text of any length.
    return named or (isinstance(value, str) and os.path.isfile(value))  # noqa: PTH113


def is_inline(table: str) -> bool:
    return "\n" in table


def located(table: str) -> str:
    """So that a saved run finds its file from any folder."""
    return table if is_inline(table) else str(Path(table).expanduser().resolve())


def table_or_else(words: tuple[str, ...] = ()) -> WrapValidator:
    """For a setting that is a table, or else of its annotated type. Its own `words` are never files."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        index = getattr(value, "index", None)
        if hasattr(value, "columns") or getattr(getattr(index, "dtype", None), "kind", "") == "M":
            table = value if hasattr(value, "columns") else value.to_frame("*")
            return table.to_csv(
                index=type(index).__name__ != "RangeIndex" and not _counts_rows(index), lineterminator="\n"
            )
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        return value if _names_a_table(value) and value not in words else handler(value)

    return WrapValidator(validate)


def _counts_rows(index: Any) -> bool:
    return index.dtype.kind == "i" and index.name is None


def dates_as_table(value: Any) -> Any:
    """A list of dates as a table."""
    if (
        isinstance(value, str | bytes | Mapping)
        or hasattr(value, "columns")
        or not hasattr(value, "__iter__")
    ):
        return value
    return "".join(f"{day}\n" for day in ["date", *value])


def _as_mapping(value: Any) -> Any:
    if isinstance(value, str):
        return parse_pairs(value) if "=" in value else value
    return value.to_dict() if hasattr(value, "to_dict") else value


def names_by_key(value: Any) -> Any:
    """Each key's names, from a list or from text with commas."""
    if isinstance(value, str) and "=" in value:
        value = {key: str(names).split(",") for key, names in parse_pairs(value).items()}
    if not isinstance(value := _as_mapping(value), Mapping):
        return value
    lists = {key: names if isinstance(names, list | tuple | set) else [names] for key, names in value.items()}
    return {str(key): sorted(str(name).strip() for name in names) for key, names in lists.items()}


def read_ranges(value: Any) -> Any:
    """Each range as LOW..HIGH in fractions."""
    if not isinstance(value := _as_mapping(value), Mapping):
        return value
    return {
        str(name): "..".join("" if end is None else f"{end:.15g}" for end in range_of(own))
        for name, own in value.items()
    }


def range_of(value: Any) -> tuple[float | None, float | None]:
    ends = value.split("..", 1) if isinstance(value, str) else value
    ends = [WEIGHT.read(end) if end != "" else None for end in ends] if isinstance(ends, list | tuple) else []
    if len(ends) != 2 or ends == [None, None] or not all(isinstance(end, int | float | None) for end in ends):
        raise ValueError(f"Write a range as 0.2..0.7, 0.2.. or ..0.7, not {value}")
    low, high = ends
    if not all(abs(end or 0) <= 2 for end in ends):
        raise ValueError("Limits are fractions: write 0.25 or 25%")
    if low is not None and high is not None and low > high:
        raise ValueError(f"The range {value} ends below its start")
    return low, high
