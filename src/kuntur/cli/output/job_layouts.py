"""The standard tables that have a line for each job."""

from collections.abc import Mapping

from kuntur.cli.output.job_renderers import JOB_RENDERERS
from kuntur.cli.output.table import Column, Layout, Renderer, Table

OWNER_COLUMN = 2
OWNER_WIDTH = 14
DAG_OWNER_WIDTH = 17
_FACTORY_COUNTS = {
    "JobMaterializeLimit": " LIMIT",
    "JobsPresent": "PRESNT",
    "JobsRunning": "  RUN ",
    "JobsIdle": "  IDLE",
    "JobsHeld": "  HOLD",
    "JobMaterializeNextProcId": "NEXTID",
}
_FACTORY_MODES: dict[object, str] = {0: "Norm", 1: "Held", 2: "Done", 3: "Gone"}
_STATUS_WORD = '{"", "IDLE", "RUNNING", "REMOVED", "COMPLETED", "HELD", "XFER_OUT", "SUSPENDED"}[JobStatus]'
_IS_TRANSFERRING = "TransferQueued =?= true || TransferringOutput =?= true || TransferringInput =?= true"


def queue_layout(view: str, renderers: Mapping[str, Renderer], time_heading: str, *, names_nodes: bool) -> Layout:
    """`view` is jobs, run, idle, hold, io, goodput, factory or grid."""
    show = {**JOB_RENDERERS, **renderers}
    owner = Column("Owner", "OWNER", -OWNER_WIDTH, show["OWNER"], "??")
    if names_nodes:
        owner = Column("Owner", "OWNER/NODENAME", -DAG_OWNER_WIDTH, show["DAG_OWNER"])
    times = [
        Column("QDate", "  SUBMITTED", 11, show["QDATE"], "??" * (view != "jobs")),
        Column("RemoteUserCpu", f"    {time_heading}", 12, show["CPU_TIME"]),
    ]
    status = Column("JobStatus", "ST", None, show["JOB_STATUS"])
    further = {
        "jobs": [
            *times,
            status,
            Column("JobPrio", "PRI"),
            Column("ImageSize", "SIZE", 4, show["MEMORY_USAGE"]),
            Column("Cmd", "CMD", 0, show["JOB_DESCRIPTION"]),
        ],
        "run": [*times, Column("RemoteHost", "HOST(S)", 0, show["REMOTE_HOST"])],
        "idle": [
            Column("JobUniverse", "UNIVERSE ", None, show["JOB_UNIVERSE"]),
            Column("RequestCpus", "CPUS", None, "%4d"),
            Column("RequestMemory", "MEMORY", None, "%6d"),
            Column("NumShadowStarts ?: 0", "STARTS", None, "%6d"),
            Column("LastRemoteHost", "LAST_HOST", 0),
        ],
        "hold": [
            Column("EnteredCurrentStatus", "HELD_SINCE", 11, show["QDATE"], "??"),
            *_hold_code_columns(),
            Column("HoldReason", "HOLD_REASON", 0),
        ],
        "io": [
            Column("NumJobStarts", "RUNS", None, "%4d", "?"),
            status,
            Column("BytesRecvd", " INPUT"),
            Column("BytesSent", " OUTPUT"),
            Column("BytesRecvd + BytesSent", " RATE", 10, "%10.10v"),
            Column("JobUniverse", "MISC"),
        ],
        "factory": [
            times[0],
            *(Column(source, heading, 6, "%6d") for source, heading in _FACTORY_COUNTS.items()),
            Column("JobFactoryPaused", "MODE", None, Renderer(lambda mode, _: _FACTORY_MODES.get(mode))),
            Column("JobMaterializeDigestFile", "DIGEST"),
        ],
        "grid": [
            Column(f"GridJobStatus ?: {_STATUS_WORD}", "STATUS", -10),
            Column("GridResource", "GRID->MANAGER    HOST", -27, Renderer(lambda text, _: _grid_place(str(text)))),
            Column("GridJobId", "GRID_JOB_ID", 0, Renderer(lambda text, _: str(text or "").rpartition(" ")[2])),
        ],
        "goodput": [
            *times,
            Column("JobStatus", "GOODPUT", 8, show["STDU_GOODPUT"], "??"),
            Column("RemoteUserCpu", "CPU_UTIL", 9, show["CPU_UTIL"], "??"),
            Column("BytesSent", "Mb/s", 7, show["STDU_MPBS"], "??"),
        ],
    }
    cluster = Column("ClusterId", " ID", 5, "%4d.", has_suffix=False)
    proc = Column("ProcId", " ", 3, "%-3d", has_prefix=False)
    table = Table([cluster, proc, owner, *further[view]], is_guarded=True)
    return Layout(table, _IS_TRANSFERRING * (view == "io"), has_summary=view in ("jobs", "hold", "io"))


def _grid_place(resource: str) -> str:
    """`condor ACCESS_POINT POOL` has its manager last."""
    kind, _, place = resource.partition(" ")
    return f"{kind}->{' '.join(reversed(place.split()))}"


def _hold_code_columns() -> list[Column]:
    return [
        Column("HoldReasonCode", "CODE", None, "%4d", "?", has_suffix=False),
        Column("HoldReasonSubCode", "/SUB", None, "/%-3d", has_prefix=False),
    ]


def hold_codes_table() -> Table:
    """A line for each pair of codes. It describes the oldest such job, whose ad is given a Count."""
    columns = [
        Column("Owner", "OWNER", -OWNER_WIDTH, JOB_RENDERERS["OWNER"], "??"),
        *_hold_code_columns(),
        Column("Count", "   COUNT ", None, "%9d"),
        Column("ClusterId", "OLDEST_JOB_ID", None, JOB_RENDERERS["JOB_ID"]),
        Column("EnteredCurrentStatus", "HELD_SINCE", 11, JOB_RENDERERS["QDATE"], "??"),
        Column("HoldReason", "HOLD_REASON", 0),
    ]
    return Table(columns, is_guarded=True)


def history_table() -> Table:
    wall_clock = Renderer(
        lambda value, job: job.number("RemoteUserCpu") or 0 if value is None else value, "RemoteUserCpu", "%T"
    )
    columns = [
        Column("ClusterId", " ID         ", None, JOB_RENDERERS["JOB_ID"]),
        Column("Owner", "OWNER", -OWNER_WIDTH, JOB_RENDERERS["OWNER"], "??"),
        Column("QDate", "  SUBMITTED", 11, JOB_RENDERERS["QDATE"], "??"),
        Column("RemoteWallClockTime", "  RUN_TIME  ", 12, wall_clock),
        Column("JobStatus", "ST", None, JOB_RENDERERS["JOB_STATUS"]),
        Column("CompletionDate", "  COMPLETED", 11, JOB_RENDERERS["QDATE"]),
        Column("Cmd", "CMD", 0, JOB_RENDERERS["JOB_DESCRIPTION"]),
    ]
    return Table(columns, is_guarded=True)
