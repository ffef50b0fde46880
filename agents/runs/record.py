"""The form of `run.json`.

Format 2 added the term `cash_unit`, the dates' part of the digest, `data.last_day`, and one past decision to each lane of a
checkpoint. Format 1 is read as it is.
"""

from typing import Any

from pydantic import BaseModel, Field

from ...core.settings.shared import StoredDay

FORMAT = 2


class DataRecord(BaseModel, strict=True):
    source: str | None
    reading: dict[str, Any]
    assets: list[str] = Field(min_length=1)
    selected: bool
    start: StoredDay
    end: StoredDay
    periods_per_year: float = Field(gt=0)
    digest: str
    last_day: str | None = None
    """Of all the data, with the days that were kept back."""


class RunRecord(BaseModel, strict=True):
    format: int
    training_id: str = Field(pattern="^[0-9a-f]{8}$")
    agent: str
    settings: dict[str, Any]
    seed: int = Field(ge=0, lt=2**31)
    terms: dict[str, Any]
    data: DataRecord
    trials: int = Field(0, ge=0)
    tuned_until: str | None = None
    policy: dict[str, Any] | None
