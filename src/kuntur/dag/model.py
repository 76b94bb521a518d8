"""A DAG as its files describe it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kuntur.errors import Finding

JOB, SUBDAG, FINAL, SERVICE, PROVISIONER = "JOB", "SUBDAG", "FINAL", "SERVICE", "PROVISIONER"
JOIN = "JOIN"
"""Stands between the parents and the children of one line, so that m and n of them need m + n edges."""
PRE, POST, HOLD = "PRE", "POST", "HOLD"


class Mistake(Finding):
    """`reason` is the label that condor_dag_checker prints for it, which scripts compare."""

    __slots__ = ("keyword", "reason")

    def __init__(self, file: str, line: int, keyword: str, reason: str, remedy: str) -> None:
        super().__init__(file, line, f"{reason if len(reason) < 300 else reason[:300] + '..'}.", remedy)
        self.keyword = keyword
        self.reason = reason


class Inline(NamedTuple):
    """A submit description inside a DAG file. Its text starts after `line`."""

    text: str
    file: str
    line: int


class Script(NamedTuple):
    words: tuple[str, ...]
    defer_status: int | None = None
    defer_seconds: int = 0
    debug_file: str = ""
    debug_stream: str = "STDERR"


class Variable(NamedTuple):
    name: str
    value: str
    appends: bool | None
    """None leaves it to DAGMAN_DEFAULT_APPEND_VARS."""


class Node:
    """What most nodes lack is a default of the class, and takes no memory."""

    inline: Inline | None = None
    is_noop = False
    is_done = False
    pre: Script | None = None
    post: Script | None = None
    hold: Script | None = None
    retries: tuple[int, int | None] = (0, None)
    """How many, and the status that rules them out."""
    abort: tuple[int, int | None] | None = None
    """The status that aborts the DAG, and the DAG's own status then."""
    skip_status: int | None = None
    priority = 0
    category = ""
    save_file = ""
    variables: tuple[Variable, ...] = ()

    def __init__(self, number: int, name: str, kind: str, source: str, folder: str, file: str, line: int) -> None:
        self.number = number
        self.name = name
        self.kind = kind
        self.source = source
        """The submit file, or a SUBDAG's DAG file, from `folder`."""
        self.folder = folder
        self.file = file
        self.line = line
        self.parents: list[Node] = []
        self.children: list[Node] = []

    def script(self, kind: str) -> Script | None:
        return self.pre if kind == PRE else self.post if kind == POST else self.hold


class DotFile(NamedTuple):
    path: str
    updates: bool
    overwrites: bool
    header: str


class StatusFile(NamedTuple):
    path: str
    seconds: int
    always: bool


class Dag:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.named: dict[str, Node] = {}
        self.final: Node | None = None
        self.provisioner: Node | None = None
        self.splice_count = 0
        self.join_count = 0
        self.links: list[tuple[Sequence[Node], Sequence[Node], str, int]] = []
        """The parents and children of each PARENT line, with its file and line."""
        self.category_limits: dict[str, int] = {}
        self.category_lines: dict[str, tuple[str, int]] = {}
        self.config_file = ""
        self.dot_file: DotFile | None = None
        self.status_file: StatusFile | None = None
        self.jobstate_file = ""
        self.attributes: list[str] = []
        self.copied_variables: list[str] = []
        self.set_variables: list[str] = []
        self.mistakes: list[Mistake] = []
        self.objections: list[Finding] = []
        """These also keep the DAG from running, but HTCondor's checker lets them pass."""
        self.warnings: list[Finding] = []
