"""An event as the queue records it, before it is turned into text."""

import msgspec

from kuntur.classad.wire import WireAd

SUBMIT = 0
EXECUTE = 1
EVICTED = 4
TERMINATED = 5
IMAGE_SIZE = 6
GENERIC = 8
ABORTED = 9
SUSPENDED = 10
UNSUSPENDED = 11
HELD = 12
RELEASED = 13
NODE_EXECUTE = 14
NODE_TERMINATED = 15
GRID_SUBMIT = 27
CLUSTER_SUBMIT = 35
CLUSTER_REMOVE = 36
FACTORY_PAUSED = 37
FACTORY_RESUMED = 38

EXECUTABLE_ERROR, SHADOW_EXCEPTION, RECONNECT_FAILED = 2, 7, 24
"""Kuntur writes none of these, but reads them in HTCondor's logs."""

OF_THE_CLUSTER = -1
"""The proc of an event that befalls a factory."""


class Event(msgspec.Struct, array_like=True, gc=False):
    """`fields` has these attributes, any of which may be missing.

    SUBMIT, CLUSTER_SUBMIT: SubmitHost, LogNotes, UserNotes.
    EXECUTE: ExecuteHost, SlotName, CondorScratchDir, and each resource of the slot: Cpus, Memory, Disk...
    EVICTED, TERMINATED: ExitCode or ExitSignal if it exited, Reason, ReasonCode, RemoteUserCpu, RemoteSysCpu,
        CumulativeRemoteUserCpu, CumulativeRemoteSysCpu, RunBytesSent, RunBytesReceived, BytesSent, BytesRecvd,
        TimeExecute, TimeSlotBusy; Resources, a comma-separated list, and for each X in it X, RequestX and XUsage.
    IMAGE_SIZE: ImageSize, MemoryUsage, ResidentSetSize.
    GENERIC: Info.
    ABORTED, RELEASED, FACTORY_RESUMED: Reason.
    HELD: HoldReason, HoldReasonCode, HoldReasonSubCode.
    NODE_EXECUTE, NODE_TERMINATED: as EXECUTE and TERMINATED, with Node.
    GRID_SUBMIT: GridResource, GridJobId.
    CLUSTER_REMOVE: NextProcId, NextRow, and Completion, which is 1 if every job was made.
    FACTORY_PAUSED: Reason, PauseCode, HoldCode.
    """

    code: int
    cluster: int
    proc: int
    at: float
    fields: WireAd
    count: int = 1
    """The same event befell this many jobs, with consecutive procs."""
