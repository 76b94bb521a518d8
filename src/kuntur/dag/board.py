"""Where each node of a running DAG stands."""

from __future__ import annotations

from collections.abc import Iterator

from kuntur.dag.joblist import JobList
from kuntur.dag.model import JOB, JOIN, SERVICE, SUBDAG, Dag, Node

NOT_READY, READY, IN_PRE, SUBMITTED, IN_POST, DONE, FAILED, FUTILE = range(8)
"""As the node status file numbers them."""
OK, NODE_FAILED, ABORTED, REMOVED, HALTED = 0, 2, 3, 4, 6
"""Values of DAG_Status."""


class Run:
    """One node's progress."""

    __slots__ = (
        *("detail", "is_inherited", "jobs", "node", "pre_status"),
        *("retry", "state", "status", "submit_failures", "waits_for"),
    )

    def __init__(self, node: Node) -> None:
        self.node = node
        self.state = NOT_READY
        self.waits_for = len(node.parents)
        self.retry = 0
        self.pre_status = -1
        self.status = 0
        """That of its jobs."""
        self.jobs: JobList | None = None
        self.submit_failures = 0
        self.is_inherited = False
        self.detail = ""


class JobCounts:
    def __init__(self) -> None:
        self.idle = self.running = self.held = 0
        self.submitted = self.succeeded = self.failed = 0

    def count(self, jobs: JobList, sign: int) -> None:
        self.idle += sign * jobs.idle
        self.running += sign * len(jobs.running)
        self.held += sign * len(jobs.held)


class Board:
    """Its counts leave out joins and services."""

    def __init__(self, dag: Dag) -> None:
        self.runs = [Run(node) for node in dag.nodes]
        self.total = sum(node.kind not in (JOIN, SERVICE) for node in dag.nodes)
        self.counts = [self.total] + [0] * FUTILE
        self.jobs = JobCounts()
        self.status = OK
        self.changes = 0

    def move(self, run: Run, state: int) -> None:
        if run.node.kind not in (JOIN, SERVICE):
            self.counts[run.state] -= 1
            self.counts[state] += 1
        run.state = state
        self.changes += 1

    def succeed(self, run: Run) -> list[Run]:
        """Returns the nodes that it frees."""
        self.move(run, DONE)
        freed = []
        for child in run.node.children:
            waiting = self.runs[child.number]
            waiting.waits_for -= 1
            if not waiting.waits_for and waiting.state == NOT_READY:
                freed.append(waiting)
        return freed

    def fail(self, run: Run) -> None:
        self.move(run, FAILED)
        if run.node.kind != SERVICE:
            self.status = self.status or NODE_FAILED
        doomed = [run]
        for each in doomed:
            for child in each.node.children:
                if (below := self.runs[child.number]).state == NOT_READY:
                    self.move(below, FUTILE)
                    doomed.append(below)

    def work(self) -> Iterator[Run]:
        """The nodes that a rescue file speaks of."""
        return (run for run in self.runs if run.node.kind in (JOB, SUBDAG))
