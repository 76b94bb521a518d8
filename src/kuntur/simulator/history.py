"""The jobs that a pool has completed, to be run again on the machines that it has now."""

from collections.abc import Iterator

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.client.session import Session
from kuntur.errors import KunturError
from kuntur.job_terms import COMPLETED, LOCAL_UNIVERSE, SCHEDULER_UNIVERSE
from kuntur.protocol.jobs import QueryHistory, Selection
from kuntur.protocol.sharing import QueryAccounting, QueryMachines
from kuntur.scheduler.administration import Setting
from kuntur.simulator.workload import MOST_JOBS, Arrival, Workload
from kuntur.slots.claim import SlotSpec

_OF_THE_FIRST_RUN = (
    *("jobstatus", "enteredcurrentstatus", "userlog", "dagmannodeslog", "dagmanjobid", "leavejobinqueue"),
    *("onexit", "periodic", "deferral", "cron", "exit", "remote", "placementranks", "match", "allowedjobduration"),
)
"""Beginnings of names. These would end, hold or repeat a job that is only to take up its slot for as long as it did."""


def read_history(session: Session, since: float) -> Workload:
    workload = Workload(dict(_machines(session)), [], settings=list(_settings(session)))
    if not workload.machines:
        raise KunturError("The pool has no machine to run its history on. Start a worker, or use a scenario file.")
    takes_slots = f"JobUniverse != {SCHEDULER_UNIVERSE} && JobUniverse != {LOCAL_UNIVERSE}"
    selection = Selection(constraint=f"JobStatus == {COMPLETED} && {takes_slots} && QDate >= {int(since)}")
    selection.access_point = "*"
    older = f"JobStatus == {COMPLETED} && CompletionDate < {int(since)}"
    alike: dict[object, tuple[Arrival, list[float]]] = {}
    for wire in session.ads(QueryHistory(selection, limit=MOST_JOBS, since=older)):
        ad = ClassAd.from_wire(wire)
        key = (ad.integer("ClusterId"), *(wire[name] for name in sorted(wire) if _tells_jobs_apart(name)))
        if key not in alike:
            durations: list[float] = []
            kept = {name: value for name, value in wire.items() if not name.lower().startswith(_OF_THE_FIRST_RUN)}
            alike[key] = Arrival(ad.integer("QDate"), ad.string("User"), kept, 0, durations.__reversed__), durations
        arrival, durations = alike[key]
        arrival.count += 1
        durations.append(max(1.0, ad.number("CompletionDate") - ad.number("JobCurrentStartDate")))
    if not alike:
        raise KunturError("No job was submitted and completed in that time. Look further back with --since.")
    workload.arrivals = [arrival for arrival, _ in reversed(alike.values())]
    start = min(arrival.at for arrival in workload.arrivals)
    for arrival in workload.arrivals:
        arrival.at -= start
    workload.notes.append("Only completed jobs are replayed, each for its last run, and everyone starts with no usage.")
    return workload


def _tells_jobs_apart(name: str) -> bool:
    return name.lower().startswith(
        ("request", "require", "rank", "jobprio", "accountinggroup", "concurrency", "minhosts")
    )


def _machines(session: Session) -> Iterator[tuple[str, list[SlotSpec]]]:
    query = QueryMachines()
    while page := session.call(query).machines:
        yield from page.items()
        query.after = max(page)


def _settings(session: Session) -> Iterator[tuple[str, Setting, float]]:
    ads: list[WireAd] = session.call(QueryAccounting()).ads
    for ad in map(ClassAd.from_wire, ads):
        if not ad.boolean("IsAccountingGroup"):
            yield ad.string("Name"), "ceiling", ad.number("Ceiling")
            yield ad.string("Name"), "floor", ad.number("Floor")
            if ad.boolean("PriorityFactorIsSet"):
                yield ad.string("Name"), "factor", ad.number("PriorityFactor")
