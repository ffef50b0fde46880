"""Terms that are tables: a file's path, or the table itself as CSV text, which a run can store."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import WrapValidator

from .specs import parse_pairs
from .units import WEIGHT, as_mapping

_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", ".parquet", ".xlsx", ".xls")


def _names_a_table(value: Any) -> bool:
    if not isinstance(value, str) or isinstance(WEIGHT.read(value), float):
        return False
    # Unlike Path.is_file, this takes text of any length.
    return is_inline(value) or value.lower().endswith(_SUFFIXES) or os.path.isfile(value)  # noqa: PTH113


def is_inline(table: str) -> bool:
    return "\n" in table


def located(table: str) -> str:
    """So that a saved run finds its file from any folder."""
    return table if is_inline(table) else str(Path(table).expanduser().resolve())


def table_or_else(words: tuple[str, ...] = ()) -> WrapValidator:
    """For a setting that is a table, or else of its annotated type. Its own `words` are never files."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        if hasattr(value, "to_frame") and hasattr(value, "index") and value.index.dtype.kind == "M":
            value = value.to_frame("*")
        if hasattr(value, "columns"):
            return _as_csv(value)
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        return value if _names_a_table(value) and value not in words else handler(value)

    return WrapValidator(validate)


def _as_csv(table: Any) -> str:
    """An index of plain numbers counts only where no column has dates or names."""
    if table.index.dtype.kind != "i" or table.index.name is not None:
        return table.to_csv(lineterminator="\n")
    is_needed = all(dtype.kind in "if" for dtype in table.dtypes)
    return table.to_csv(index=is_needed, index_label="row", lineterminator="\n")


def dates_as_table(value: Any) -> Any:
    """A list of dates as a table."""
    is_list = hasattr(value, "__iter__") and not isinstance(value, str | bytes | Mapping)
    if not is_list or hasattr(value, "columns"):
        return value
    return "".join(f"{day}\n" for day in ["date", *value])


def names_by_key(value: Any) -> Any:
    """Each key's names, from a list or from text with commas."""
    if isinstance(value, str) and "=" in value:
        value = {key: str(names).split(",") for key, names in parse_pairs(value).items()}
    if not isinstance(value := as_mapping(value), Mapping):
        return value
    lists = {key: names if isinstance(names, list | tuple | set) else [names] for key, names in value.items()}
    return {str(key): sorted(str(name).strip() for name in names) for key, names in lists.items()}


def read_ranges(value: Any) -> Any:
    """Each range as LOW..HIGH in fractions."""
    if not isinstance(value := as_mapping(value), Mapping):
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
