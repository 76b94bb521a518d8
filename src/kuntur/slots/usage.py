"""From the keeper's measurements to the attributes of a job and of its slot."""

from kuntur.classad.wire import WireAd
from kuntur.slots.run import Measurement, Run

_FIRST_REPORT_SECONDS = 2.0
_NOTABLE_GROWTH = 1.1


def record(run: Run, measured: Measurement, now: float) -> None:
    status = run.status
    user, system = status.earlier_cpu[0] + measured.user, status.earlier_cpu[1] + measured.system
    # ImageSize is resident memory too: a virtual size would make requests that derive from it unmatchable.
    peak = max(-(-measured.peak // 1024), amount(run, "ResidentSetSize"))
    status.usage.update(RemoteUserCpu=round(user, 3), RemoteSysCpu=round(system, 3), ResidentSetSize=peak)
    if peak:
        status.usage["ImageSize"] = peak
    if status.executed_at and (seconds := now - status.executed_at) >= 1:
        status.usage["CpusUsage"] = round((user + system) / seconds, 3)


def record_disk(run: Run, kilobytes: int) -> None:
    """It never falls below what was submitted, which stands for the job's input."""
    run.status.usage["DiskUsage"] = max(kilobytes, amount(run, "DiskUsage"), run.ad.integer("DiskUsage"))


def amount(run: Run, name: str) -> int | float:
    value = run.status.usage.get(name, 0)
    return value if isinstance(value, int | float) else 0


def slot_attributes(run: Run, now: float) -> WireAd:
    """For a run that was measured just now. Its load is the cores that it kept busy since the time before."""
    seconds = amount(run, "RemoteUserCpu") + amount(run, "RemoteSysCpu")
    since, before = run.sample if run.sample[0] else (run.status.executed_at, 0.0)
    run.sample = now, seconds
    load = round(max(seconds - before, 0.0) / max(now - since, 1.0), 2)
    shown = {name: value for name, value in run.status.usage.items() if not name.startswith(("Remote", "Bytes"))}
    return shown | {"MemoryUsage": memory_megabytes(run), "CondorLoadAvg": load, "LoadAvg": load}


def memory_megabytes(run: Run) -> int:
    return -(-int(amount(run, "ResidentSetSize")) // 1024)


def is_worth_reporting(run: Run, interval: float, now: float) -> bool:
    """Each report is a write to the manager's store, so a steady job sends few."""
    at, memory = run.reported
    if not at:
        return now - run.status.executed_at >= _FIRST_REPORT_SECONDS
    return now - at >= interval or memory_megabytes(run) > memory * _NOTABLE_GROWTH + 1
