"""Long-short books from characteristics."""

NAMES: dict[str, str] = {}
STORABLE: dict[str, str] = {}
