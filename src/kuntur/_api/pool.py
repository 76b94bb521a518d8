"""A pool: submitting to it, asking it, acting on its jobs and waiting for them."""

import math
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

from msgspec.structs import replace

from kuntur._api import submitting
from kuntur._api.ads import JOB_ATTRIBUTES, Ad, Job, JobId, JobStatus
from kuntur._api.submitting import Source, Word
from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd, to_wire
from kuntur.client.connection import connect
from kuntur.client.session import Session
from kuntur.config import load_config
from kuntur.protocol.jobs import (
    WHOLE_CLUSTER,
    Action,
    ActOnJobs,
    AwaitJobs,
    EditJobs,
    QueryHistory,
    QueryJobs,
    Selection,
    SummariseJobs,
)
from kuntur.protocol.message import Refusal
from kuntur.protocol.status import QueryStatus

Named = JobId | Job | int | str
Jobs = Named | Iterable[Named]

_LONGEST_CALL = 20.0
_UNMADE = 0
_WATCHED_IDS = 200
_UNDER_WAY = (JobStatus.IDLE, JobStatus.RUNNING, JobStatus.TRANSFERRING_OUTPUT, JobStatus.SUSPENDED)


class Pool:
    """The pool that the commands would use, or with `address` and `access_point` that of -pool and -name.

    Each call has a connection of its own, so threads and forked processes can share a Pool, and it needs no closing.
    `jobs` is everywhere a JobId, a Job, a cluster's number, a text such as "12.3", or a collection of those.
    """

    def __init__(self, address: str | None = None, *, access_point: str | None = None) -> None:
        self._config = load_config("SUBMIT")
        self._address = address
        self._access_point = access_point or ""

    def submit(
        self,
        description: Source,
        *,
        count: int | None = None,
        items: Iterable[Mapping[str, Word]] | None = None,
        folder: str | os.PathLike[str] = ".",
    ) -> list[JobId]:
        """Queue all the jobs or none, of a mapping of submit commands, a submit file's text, or its Path.

        There are `count` jobs for each of `items`, whose keys become macros. Relative paths start at `folder`.
        """
        if (described := submitting.describe(description, count, items)) is None:
            return []
        with self._session() as session:
            return submitting.queue(session, self._config, described, self._access_point, os.path.abspath(folder))

    def jobs(
        self,
        jobs: Jobs | None = None,
        *,
        constraint: str = "",
        attributes: Iterable[str] | None = None,
        limit: int | None = None,
    ) -> Iterator[Job]:
        """Queued jobs, anyone's, in order of id."""
        return map(Job, self._ads(QueryJobs(self._selection(jobs, constraint), _projection(attributes), limit)))

    def history(
        self,
        jobs: Jobs | None = None,
        *,
        constraint: str = "",
        attributes: Iterable[str] | None = None,
        limit: int | None = None,
    ) -> Iterator[Job]:
        """Jobs that have left the queue, the latest first."""
        return map(Job, self._ads(QueryHistory(self._selection(jobs, constraint), _projection(attributes), limit)))

    def slots(self, *, constraint: str = "", attributes: Iterable[str] | None = None) -> Iterator[Ad]:
        return map(Ad, self._ads(QueryStatus("slot", constraint, _projection(attributes, ("Name",)))))

    def hold(self, jobs: Jobs | None = None, *, constraint: str = "", reason: str = "") -> int:
        """Returns the number of jobs that it changed, as `release`, `remove` and `edit` do."""
        return self._act("hold", jobs, constraint, reason)

    def release(self, jobs: Jobs | None = None, *, constraint: str = "", reason: str = "") -> int:
        return self._act("release", jobs, constraint, reason)

    def remove(self, jobs: Jobs | None = None, *, constraint: str = "", reason: str = "") -> int:
        return self._act("remove", jobs, constraint, reason)

    def edit(
        self,
        jobs: Jobs | None = None,
        *,
        constraint: str = "",
        values: Mapping[str, bool | int | float | str] | None = None,
        expressions: Mapping[str, str] | None = None,
    ) -> int:
        """Set attributes to `values`, and to `expressions`, which are ClassAd text."""
        attributes: WireAd = {name: to_wire(value) for name, value in (values or {}).items()}
        attributes |= {name: (text,) for name, text in (expressions or {}).items()}
        return self._change(EditJobs(self._targets(jobs, constraint), attributes))

    def wait(self, jobs: Jobs, *, timeout: float | None = None, through_holds: bool = False) -> list[Job]:
        """Wait until each of the jobs has ended or is held, and return them in order of id. Raises TimeoutError.

        Jobs that have not materialised, because their cluster is held or was removed, are left out.
        """
        selection, deadline = self._selection(jobs, ""), time.monotonic() + (math.inf if timeout is None else timeout)
        awaited = (*_UNDER_WAY, *[JobStatus.HELD] * through_holds)
        change = AwaitJobs(sorted({cluster for cluster, _ in selection.ids}))
        open_ids, clusters = list(selection.ids), [(cluster, WHOLE_CLUSTER) for cluster in change.clusters]
        with self._session() as session:
            while True:
                change.counts = session.connection.insist(change).counts
                may_grow = change.counts[_UNMADE] and (through_holds or any(change.counts[each] for each in _UNDER_WAY))
                unmade = session.unmade(Selection(clusters, access_point=self._access_point)) if may_grow else {}
                # Only the last few are looked at after each change, so a long list costs no more than a short one.
                while last := open_ids[-_WATCHED_IDS:]:
                    is_to_come = any(
                        id in unmade and (proc == WHOLE_CLUSTER or proc in unmade[id]) for id, proc in last
                    )
                    if is_to_come or _has_any(session, replace(selection, ids=last), awaited):
                        break
                    del open_ids[-_WATCHED_IDS:]
                if not open_ids:
                    return _wherever_they_are(session, selection) if selection.ids else []
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError(f"Some of the jobs have not ended after {timeout} seconds. They go on.")
                change.seconds = min(left, _LONGEST_CALL)

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with closing(connect(self._config, self._address, self._access_point or None)) as connection:
            yield Session(connection)

    def _ads(self, query: QueryJobs | QueryHistory | QueryStatus) -> Iterator[ClassAd]:
        if query.limit is not None and query.limit < 0:
            raise ValueError(f"limit must be 0 or more, not {query.limit}.")
        with self._session() as session:
            yield from map(ClassAd.from_wire, session.ads(query))

    def _selection(self, jobs: Jobs | None, constraint: str) -> Selection:
        if jobs is None:
            return Selection(constraint=constraint, access_point=self._access_point)
        if type(jobs) is tuple and len(jobs) == 2 and all(isinstance(each, int) for each in jobs):
            raise ValueError(f"{jobs} may mean one job or two clusters. Give a JobId, or a list.")
        ids = list(dict.fromkeys(map(_id, [jobs] if isinstance(jobs, Named) else jobs)))
        # To the manager, no ids means every job.
        return Selection(ids, constraint=constraint if ids else "false", access_point=self._access_point)

    def _targets(self, jobs: Jobs | None, constraint: str) -> Selection:
        if jobs is None and not constraint:
            raise ValueError('Name jobs or give a constraint. For all of yours, write constraint="true".')
        selection = self._selection(jobs, constraint)
        selection.mine = jobs is None
        return selection

    def _act(self, action: Action, jobs: Jobs | None, constraint: str, reason: str) -> int:
        return self._change(ActOnJobs(action, self._targets(jobs, constraint), reason or "via the Python API"))

    def _change(self, request: ActOnJobs | EditJobs) -> int:
        with self._session() as session:
            outcome = session.call(request)
        if outcome.denied:
            raise Refusal(f"{outcome.denied} of the jobs are not yours. {outcome.done} others were changed.", "denied")
        return outcome.done


def _id(named: Named) -> tuple[int, int]:
    if isinstance(named, (Job, JobId)):
        cluster, proc = named.id if isinstance(named, Job) else named
        return cluster, proc
    if not (found := re.fullmatch(r"([0-9]{1,18})(?:\.([0-9]{1,18}))?", str(named))) or isinstance(named, float):
        raise ValueError(f"{named!r} names no job. Give a JobId, a cluster's number, or a text such as '12.3'.")
    return int(found[1]), int(found[2] or WHOLE_CLUSTER)


def _projection(attributes: Iterable[str] | None, always: tuple[str, ...] = JOB_ATTRIBUTES) -> list[str] | None:
    if isinstance(attributes, str):
        raise TypeError(f"attributes is a list of names, such as [{attributes!r}].")
    return None if attributes is None else [*always, *attributes]


def _has_any(session: Session, selection: Selection, statuses: tuple[JobStatus, ...]) -> bool:
    query = SummariseJobs(selection, [])
    while True:
        summary = session.connection.insist(query)
        if any(group.counts[status] for group in summary.groups for status in statuses):
            return True
        if summary.cursor is None:
            return False
        query.cursor = summary.cursor


def _wherever_they_are(session: Session, selection: Selection) -> list[Job]:
    """The queue is read first, so a job that leaves it meanwhile is seen twice and never missed."""
    queries = QueryJobs(selection), QueryHistory(selection)
    jobs = {job.id: job for query in queries for job in map(Job, map(ClassAd.from_wire, session.ads(query)))}
    known = {*jobs, *((id.cluster, WHOLE_CLUSTER) for id in jobs)}
    late = {id.cluster for id, job in jobs.items() if "JobMaterializeDate" in job}
    for cluster, proc in selection.ids:
        if (cluster, proc) not in known and cluster not in late:
            name = f"Cluster {cluster}" if proc == WHOLE_CLUSTER else f"Job {cluster}.{proc}"
            raise Refusal(f"{name} is in neither the queue nor the history.", "not_found")
    return [jobs[id] for id in sorted(jobs)]
