"""Refusing a job that cannot fit in memory, before it starts."""

from ..errors import SettingError

_MOST_BYTES = 8 * 2**30


def require_memory(values: float, what: str, advice: str) -> None:
    """`values` are those in float32 that `what` must hold at once."""
    if (size := 4 * values) > _MOST_BYTES:
        raise SettingError(
            f"{what} would take {size / 2**30:,.0f} GB, and the limit is {_MOST_BYTES // 2**30}. {advice}"
        )
