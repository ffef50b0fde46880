"""Sparse trackers of the benchmark."""

NAMES: dict[str, str] = {}
STORABLE: dict[str, str] = {}
