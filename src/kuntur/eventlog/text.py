"""Events as the text that HTCondor writes."""

import time
from collections.abc import Callable
from functools import lru_cache

from kuntur.classad.wire import WireAd, WireValue
from kuntur.eventlog import event as codes
from kuntur.eventlog.event import Event
from kuntur.eventlog.facts import (
    NO_CPU_TIME,
    cpu_times,
    has_exited,
    info,
    line,
    one_line,
    resources,
    slot_properties,
    whole,
)

_UNITS = {"Disk": " (KB)", "Memory": " (MB)", "GpusMemory": " (MB)", "TimeExecute": " (s)", "TimeSlotBusy": " (s)"}


def as_text(event: Event) -> list[bytes]:
    """One entry for each job that the event befell."""
    rest = f".000) {_clock(int(event.at))} {_BODIES[event.code](event.fields)}...\n".encode()
    start = b"%03d (%03d." % (event.code, event.cluster)
    return [b"%s%03d%s" % (start, proc, rest) for proc in range(event.proc, event.proc + event.count)]


@lru_cache(maxsize=16)
def _clock(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(second))


def _optional(indent: str, fields: WireAd, name: str) -> str:
    text = line(fields, name)
    return f"{indent}{text}\n" if text else ""


def _submitted(what: str, fields: WireAd) -> str:
    notes = _optional("    ", fields, "LogNotes") + _optional("    ", fields, "UserNotes")
    return f"{what} submitted from host: {line(fields, 'SubmitHost').lstrip('.')}\n{notes}"


def _executing(who: str, fields: WireAd) -> str:
    properties = "".join([f"\t{name} = {_literal(fields[name])}\n" for name in slot_properties(fields)])
    slot = _optional("\tSlotName: ", fields, "SlotName")
    return f"{who} executing on host: {line(fields, 'ExecuteHost')}\n{slot}{properties}"


def _literal(value: WireValue) -> str:
    if isinstance(value, str):
        return '"' + one_line(value).replace('"', '\\"') + '"'
    return one_line(value[0]) if isinstance(value, tuple) else str(value).lower()


def _evicted(fields: WireAd) -> str:
    code = whole(fields, "ReasonCode")
    cause = f" Code {code} Subcode {whole(fields, 'ReasonSubCode')}" if code else ""
    if has_exited(fields):
        kind, ending = "Job terminated and was requeued", _exit(fields) + _optional("\t", fields, "Reason")
    else:
        kind, ending = "CPU times", _optional("\tReason: ", fields, "Reason")
    return (
        f"Job was evicted.{cause}\n\t(0) {kind}\n{_cpu('Run', fields, 'Remote')}"
        f"{_bytes('Run', 'Job', fields, 'RunBytesReceived', 'RunBytesSent')}{ending}{_resource_table(fields)}"
    )


def _terminated(who: str, noun: str, fields: WireAd) -> str:
    return (
        f"{who} terminated.\n{_exit(fields)}{_cpu('Run', fields, 'Remote')}{_cpu('Total', fields, 'CumulativeRemote')}"
        f"{_bytes('Run', noun, fields, 'RunBytesReceived', 'RunBytesSent')}"
        f"{_bytes('Total', noun, fields, 'BytesRecvd', 'BytesSent')}{_resource_table(fields)}"
    )


def _exit(fields: WireAd) -> str:
    if "ExitSignal" in fields:
        return f"\t(0) Abnormal termination (signal {whole(fields, 'ExitSignal')})\n\t(0) No core file\n"
    return f"\t(1) Normal termination (return value {whole(fields, 'ExitCode')})\n"


def _cpu(span: str, fields: WireAd, prefix: str) -> str:
    return f"\t\t{cpu_times(fields, prefix)}  -  {span} Remote Usage\n\t\t{NO_CPU_TIME}  -  {span} Local Usage\n"


def _bytes(span: str, noun: str, fields: WireAd, output: str, input: str) -> str:
    """The fields count from the access point's side, and the text from the job's."""
    return (
        f"\t{whole(fields, output)}  -  {span} Bytes Sent By {noun}\n"
        f"\t{whole(fields, input)}  -  {span} Bytes Received By {noun}\n"
    )


def _resource_table(fields: WireAd) -> str:
    get = fields.get
    rows = [(name, get(name + "Usage"), get("Request" + name), get(name)) for name in resources(fields)]
    rows += [(name, fields[name], None, None) for name in ("TimeExecute", "TimeSlotBusy") if name in fields]
    if not rows:
        return ""
    names, *columns = zip(*sorted(rows, key=lambda row: row[0].lower()), strict=True)
    labels = ["   " + name + _UNITS.get(name, "") for name in names]
    width = max(23, *map(len, labels))
    # Readers find the columns by where their headings end.
    cells = zip(
        ["Partitionable Resources", *labels],
        _column("   Usage", columns[0]),
        _column(" Request", columns[1]),
        _column("Allocated", columns[2]),
        strict=True,
    )
    return "".join([f"\t{label:<{width}} : {used} {asked} {given} \n" for label, used, asked, given in cells])


@lru_cache(maxsize=256)
def _column(heading: str, values: tuple[WireValue | None, ...]) -> list[str]:
    """Right-aligned, with whole numbers in line with the whole parts of fractions."""
    gap = "   " if any(isinstance(value, float) and value % 1 for value in values) else ""
    cells = [heading]
    for value in values:
        cells.append(
            "" if not isinstance(value, (int, float)) else f"{value:.2f}" if value % 1 else f"{value:.0f}{gap}"
        )
    width = max(map(len, cells))
    return [cell.rjust(width) for cell in cells]


def _image_size(fields: WireAd) -> str:
    sizes = [
        f"\t{whole(fields, name)}  -  {name} of job ({unit})\n"
        for name, unit in (("MemoryUsage", "MB"), ("ResidentSetSize", "KB"))
        if name in fields
    ]
    return f"Image size of job updated: {whole(fields, 'ImageSize')}\n" + "".join(sizes)


def _held(fields: WireAd) -> str:
    return (
        f"Job was held.\n\t{line(fields, 'HoldReason') or 'Reason unspecified'}\n"
        f"\tCode {whole(fields, 'HoldReasonCode')} Subcode {whole(fields, 'HoldReasonSubCode')}\n"
    )


_BODIES: dict[int, Callable[[WireAd], str]] = {
    codes.SUBMIT: lambda fields: _submitted("Job", fields),
    codes.CLUSTER_SUBMIT: lambda fields: _submitted("Cluster", fields),
    codes.CLUSTER_REMOVE: lambda fields: (
        f"Cluster removed\n\tMaterialized {whole(fields, 'NextProcId')} jobs from {whole(fields, 'NextRow')} items."
        f"\t{'Complete' if whole(fields, 'Completion') else 'Incomplete'}\n"
    ),
    codes.FACTORY_PAUSED: lambda fields: (
        f"Job Materialization Paused\n\t{line(fields, 'Reason')}\n"
        f"\tPauseCode {whole(fields, 'PauseCode')}\n\tHoldCode {whole(fields, 'HoldCode')}\n"
    ),
    codes.FACTORY_RESUMED: lambda fields: "Job Materialization Resumed\n" + _optional("\t", fields, "Reason"),
    codes.EXECUTE: lambda fields: _executing("Job", fields),
    codes.EVICTED: _evicted,
    codes.TERMINATED: lambda fields: _terminated("Job", "Job", fields),
    codes.IMAGE_SIZE: _image_size,
    codes.GENERIC: lambda fields: info(fields) + "\n",
    codes.ABORTED: lambda fields: "Job was aborted.\n" + _optional("\t", fields, "Reason"),
    codes.SUSPENDED: lambda fields: "Job was suspended.\n\tNumber of processes actually suspended: 1\n",
    codes.UNSUSPENDED: lambda fields: "Job was unsuspended.\n",
    codes.HELD: _held,
    codes.RELEASED: lambda fields: "Job was released.\n" + _optional("\t", fields, "Reason"),
    codes.GRID_SUBMIT: lambda fields: (
        "Job submitted to grid resource\n"
        + "".join(f"    {name}: {line(fields, name) or 'UNKNOWN'}\n" for name in ("GridResource", "GridJobId"))
    ),
    codes.NODE_EXECUTE: lambda fields: _executing(f"Node {whole(fields, 'Node')}", fields),
    codes.NODE_TERMINATED: lambda fields: _terminated(f"Node {whole(fields, 'Node')}", "Node", fields),
}
