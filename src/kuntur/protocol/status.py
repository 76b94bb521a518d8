"""What users ask about the pool's machines and daemons."""

from typing import Literal

from kuntur.protocol.jobs import AdPage
from kuntur.protocol.message import Request

AdKind = Literal["slot", "access_point", "submitter", "manager"]


class QueryStatus(Request[AdPage]):
    needs = "READ"
    kind: AdKind
    constraint: str = ""
    projection: list[str] | None = None
    limit: int | None = None
    cursor: list[int] | None = None
