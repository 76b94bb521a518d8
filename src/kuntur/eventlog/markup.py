"""Events as XML ads, for `log_xml = true`."""

import time
from html import escape

from kuntur.classad.wire import WireAd, WireValue
from kuntur.eventlog import event as codes
from kuntur.eventlog.event import Event
from kuntur.eventlog.facts import NO_CPU_TIME, cpu_times, has_exited, info, one_line, resources, whole

# Each event's type, and the fields that it shows under their own names.
_KINDS = {
    codes.SUBMIT: ("SubmitEvent", "SubmitHost LogNotes UserNotes"),
    codes.EXECUTE: ("ExecuteEvent", "ExecuteHost SlotName"),
    codes.EVICTED: ("JobEvictedEvent", "Reason ReasonCode"),
    codes.TERMINATED: ("JobTerminatedEvent", ""),
    codes.IMAGE_SIZE: ("JobImageSizeEvent", "MemoryUsage ResidentSetSize"),
    codes.GENERIC: ("GenericEvent", ""),
    codes.ABORTED: ("JobAbortedEvent", "Reason"),
    codes.SUSPENDED: ("JobSuspendedEvent", ""),
    codes.UNSUSPENDED: ("JobUnsuspendedEvent", ""),
    codes.HELD: ("JobHeldEvent", "HoldReason HoldReasonCode HoldReasonSubCode"),
    codes.RELEASED: ("JobReleaseEvent", "Reason"),
    codes.GRID_SUBMIT: ("GridSubmitEvent", "GridResource GridJobId"),
    codes.CLUSTER_SUBMIT: ("ClusterSubmitEvent", "SubmitHost"),
    codes.CLUSTER_REMOVE: ("ClusterRemoveEvent", "NextProcId NextRow Completion"),
    codes.FACTORY_PAUSED: ("FactoryPausedEvent", "Reason PauseCode HoldCode"),
    codes.FACTORY_RESUMED: ("FactoryResumedEvent", "Reason"),
    codes.NODE_EXECUTE: ("NodeExecuteEvent", "ExecuteHost SlotName Node"),
    codes.NODE_TERMINATED: ("NodeTerminatedEvent", "Node"),
}


def as_xml(event: Event) -> list[bytes]:
    """One entry for each job that the event befell."""
    kind, shown = _KINDS[event.code]
    ad: WireAd = {
        "MyType": kind,
        "EventTypeNumber": event.code,
        "EventTime": time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(event.at)),
        "Cluster": event.cluster,
        "Subproc": 0,
    }
    ad |= {name: event.fields[name] for name in shown.split() if name in event.fields}
    if event.code == codes.GENERIC:
        ad["Info"] = info(event.fields)
    elif event.code == codes.IMAGE_SIZE:
        ad["Size"] = whole(event.fields, "ImageSize")
    elif event.code == codes.EVICTED:
        ad |= _usage(event.fields) | {"Checkpointed": False, "TerminatedAndRequeued": has_exited(event.fields)}
    elif event.code in (codes.TERMINATED, codes.NODE_TERMINATED):
        ad |= _usage(event.fields) | _totals(event.fields)
    shared = "".join(_attribute(name, value) for name, value in ad.items())
    procs = range(event.proc, event.proc + event.count)
    return [f"<c>\n{shared}{_attribute('Proc', proc)}</c>\n".encode() for proc in procs]


def _usage(fields: WireAd) -> WireAd:
    ad: WireAd = {
        "TerminatedNormally": "ExitCode" in fields and "ExitSignal" not in fields,
        "RunRemoteUsage": cpu_times(fields, "Remote"),
        "RunLocalUsage": NO_CPU_TIME,
        "SentBytes": float(whole(fields, "RunBytesReceived")),
        "ReceivedBytes": float(whole(fields, "RunBytesSent")),
    }
    if "ExitSignal" in fields:
        ad["TerminatedBySignal"] = fields["ExitSignal"]
    elif "ExitCode" in fields:
        ad["ReturnValue"] = fields["ExitCode"]
    names = [name for each in resources(fields) for name in (each, f"Request{each}", f"{each}Usage")]
    return {name: fields[name] for name in names if name in fields} | ad


def _totals(fields: WireAd) -> WireAd:
    return {
        "TotalRemoteUsage": cpu_times(fields, "CumulativeRemote"),
        "TotalLocalUsage": NO_CPU_TIME,
        "TotalSentBytes": float(whole(fields, "BytesRecvd")),
        "TotalReceivedBytes": float(whole(fields, "BytesSent")),
    }


def _attribute(name: str, value: WireValue) -> str:
    if isinstance(value, bool):
        element = '<b v="t"/>' if value else '<b v="f"/>'
    else:
        tag = {int: "i", float: "r", str: "s", tuple: "e"}[type(value)]
        text = value[0] if isinstance(value, tuple) else str(value)
        element = f"<{tag}>{escape(one_line(text), quote=False)}</{tag}>"
    return f'    <a n="{name}">{element}</a>\n'
