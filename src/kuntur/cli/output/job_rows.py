"""The rows of condor_q's tables: their order, the tree of DAGs and parallel nodes, and the widths that they need."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from kuntur.cli.output.job_layouts import DAG_OWNER_WIDTH, OWNER_COLUMN, OWNER_WIDTH
from kuntur.cli.output.job_renderers import dag_of
from kuntur.cli.output.record import Record, plain
from kuntur.cli.output.table import Row, Table
from kuntur.cli.terminal import harmless
from kuntur.job_terms import ACTIVE

TREE_ATTRIBUTES = ["DAGManJobId", "JobStatus", "AllRemoteHosts"]
_USUAL_SCREEN = 80


class _Line:
    __slots__ = ("children", "cluster", "dag", "depth", "further_slots", "proc", "row")

    def __init__(self, job: Record, row: Row, draws_dags: bool, draws_nodes: bool) -> None:
        self.row = row
        self.cluster, self.proc = job.job_id
        self.dag = dag_of(job) if draws_dags else None
        self.depth = 0
        self.children: list[_Line] = []
        is_spread = draws_nodes and job.integer("JobStatus") in ACTIVE
        self.further_slots = job.members("AllRemoteHosts")[1:] if is_spread else []


def standard_rows(
    table: Table, jobs: Iterable[Record], *, draws_dags: bool, draws_nodes: bool, screen: int | None
) -> Iterator[Row]:
    """The rows of a table that starts with id and owner, which is made wide enough for them."""
    lines = [_Line(job, table.row(job), draws_dags, draws_nodes) for job in jobs]
    roots = _grow_tree(lines) if draws_dags else lines
    room = _widen(table, lines, draws_dags, screen)
    return _walk(roots, table.columns[OWNER_COLUMN].width if draws_nodes else room)


def _grow_tree(lines: list[_Line]) -> list[_Line]:
    """Hang the first job of each node under its DAG, and return the rest."""
    firsts: dict[int | None, _Line] = {}
    roots: list[_Line] = []
    for line in lines:
        parent = firsts.get(line.dag)
        is_first = firsts.setdefault(line.cluster, line) is line
        line.depth = parent.depth + 1 if parent else 0
        (parent.children if parent and is_first else roots).append(line)
    return roots


def _walk(roots: list[_Line], room: int) -> Iterator[Row]:
    waiting = roots[::-1]
    while waiting:
        line = waiting.pop()
        waiting += reversed(line.children)
        if line.dag is not None:
            line.row[OWNER_COLUMN] = f"{' ' * line.depth}|-{line.row[OWNER_COLUMN] or ''}"[:room]
        yield line.row
        blanks: Row = [""] * (len(line.row) - OWNER_COLUMN - 2)
        for node, slot in enumerate(line.further_slots, 1):
            yield [*line.row[:OWNER_COLUMN], f"{' ' * (line.depth + 1)}|-subproc{node}", *blanks, harmless(plain(slot))]


def _name_room(line: _Line) -> int:
    return len(line.row[OWNER_COLUMN] or "") + (0 if line.dag is None else 2 + max(line.depth, 1))


def _widen(table: Table, lines: list[_Line], draws_dags: bool, screen: int | None) -> int:
    """Returns the room for a node's name."""
    cluster, proc, owner = table.columns[: OWNER_COLUMN + 1]
    last_cluster, last_proc = max((x.cluster for x in lines), default=0), max((x.proc for x in lines), default=0)
    longest = max(map(_name_room, lines), default=0)
    owner.width = max(
        [owner.width, *(x.depth + len(f" |-subproc{len(x.further_slots)}") for x in lines if x.further_slots)]
    )
    if last_cluster < 9999 and last_proc < 999 and longest <= OWNER_WIDTH:
        _fit_sizes(table, lines, with_tenths=False)
        return DAG_OWNER_WIDTH if screen else OWNER_WIDTH
    cluster.width, proc.width = max(cluster.width, len(str(last_cluster)) + 1), max(proc.width, len(str(last_proc)))
    for line in lines:
        line.row[1] = (line.row[1] or "").ljust(proc.width)
    if screen:
        owner.width = max(
            owner.width, min(longest, (DAG_OWNER_WIDTH if draws_dags else OWNER_WIDTH) + screen - _USUAL_SCREEN)
        )
    _fit_sizes(table, lines, with_tenths=True)
    return owner.width


def _fit_sizes(table: Table, lines: list[_Line], *, with_tenths: bool) -> None:
    for index, column in enumerate(table.columns):
        if column.heading == "SIZE":
            longest = max((len(line.row[index] or "") for line in lines), default=0)
            column.width = max(column.width, longest if with_tenths else longest - len(".0"))


def ordered(jobs: Iterable[Record], order: list[tuple[str, bool]]) -> list[Record]:
    """GROUP BY compares values as text."""
    result = list(jobs)
    for source, descends in reversed(order):
        result.sort(key=partial(_text_of, source), reverse=descends)
    return result


def _text_of(source: str, job: Record) -> str:
    return plain(job.value(source))


def first_of_each_hold(jobs: Iterable[Record]) -> Iterator[Record]:
    alike: dict[tuple[str, str], list[Record]] = {}
    for job in jobs:
        alike.setdefault((plain(job.value("HoldReasonCode")), plain(job.value("HoldReasonSubCode"))), []).append(job)
    return (Record(group[0].wire | {"Count": len(group)}) for _, group in sorted(alike.items()))
