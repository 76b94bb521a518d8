"""The pool in a few numbers, for `kuntur status`, `top`, `health` and `doctor`."""

from collections import defaultdict

from kuntur.classad import ClassAd
from kuntur.client.session import Session
from kuntur.job_terms import ACTIVE, HELD, IDLE
from kuntur.protocol.jobs import Selection
from kuntur.protocol.status import QueryStatus

_OF_SLOTS = ["Machine", "Cpus", "State", "PartitionableSlot", "ClosedReason", "FailedProbes", "DrainReason"]


class MachineFigures:
    def __init__(self) -> None:
        self.cores = 0
        self.busy = 0
        self.trouble = ""
        self.note = ""


def machine_figures(session: Session) -> dict[str, MachineFigures]:
    machines: dict[str, MachineFigures] = defaultdict(MachineFigures)
    for slot in map(ClassAd.from_wire, session.ads(QueryStatus("slot", projection=_OF_SLOTS))):
        machine, cores = machines[slot.string("Machine")], slot.integer("Cpus")
        machine.cores += cores
        if slot.string("State") in ("Claimed", "Preempting") and not slot.boolean("PartitionableSlot"):
            machine.busy += cores
        probes = slot.string("FailedProbes")
        machine.trouble = machine.trouble or slot.string("ClosedReason") or (probes and f"Failed probes: {probes}.")
        machine.note = machine.note or (slot.string("DrainReason") and f"Draining: {slot.string('DrainReason')}")
    return machines


def jobs_by_user(session: Session) -> dict[str, list[int]]:
    """Running, idle and held."""
    users: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for group in session.groups(Selection(access_point="*"), ["User"]):
        for column, statuses in enumerate((ACTIVE, [IDLE], [HELD])):
            users[str(group.ad.get("User"))][column] += sum(group.counts[status] for status in statuses)
    return users


def totals(machines: dict[str, MachineFigures], users: dict[str, list[int]]) -> dict[str, int]:
    cores = {
        "cores": sum(each.cores for each in machines.values()),
        "busy": sum(each.busy for each in machines.values()),
    }
    jobs = {
        state: sum(row[column] for row in users.values()) for column, state in enumerate(("running", "idle", "held"))
    }
    return {"machines": len(machines), **cores, **jobs}
