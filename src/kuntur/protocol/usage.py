"""Who has used how much."""

from typing import Literal

from kuntur.protocol.message import Message, Request

UsageKey = Literal["user", "group", "day"]


class Usage(Message):
    rows: list[tuple[list[str], int, float, float, float, float]]
    """The keys; runs; then hours of cores claimed, of CPU used, of GPUs claimed and of cores whose work was lost."""


class QueryUsage(Request[Usage]):
    needs = "READ"
    by: list[UsageKey]
    first_day: str
    last_day: str
    """YYYY-MM-DD in UTC, both included."""
