"""The PRINTAS functions that read job ads."""

from collections.abc import Callable

from kuntur.cli.output.pattern import date, duration
from kuntur.cli.output.record import Record, as_number, plain
from kuntur.cli.output.table import Renderer
from kuntur.job_terms import (
    ACTIVE,
    GRID_UNIVERSE,
    HELD,
    IDLE,
    LOCAL_UNIVERSE,
    SCHEDULER_UNIVERSE,
    TRANSFERRING_OUTPUT,
    UNIVERSES,
)

_STATUS_LETTERS = dict(enumerate("IRXCH>SFB", 1))
_STATUS_WORDS = dict(enumerate(["Idle", "Running", "Removed", "Complet", "Held", "XFerOut", "Suspend"], 1))
_UNIVERSE_WORDS = {number: "VM" if name == "vm" else name.capitalize() for name, number in UNIVERSES.items()}
_TRANSFER_FLAGS = {"TransferringInput": "in", "TransferringOutput": "out", "TransferQueued": "queued"}


def of_number(function: Callable[[float], str]) -> Renderer:
    def render(value: object, _: Record) -> str | None:
        number = as_number(value)
        return None if number is None else function(number)

    return Renderer(render)


def _status(_: object, job: Record) -> str | None:
    status = job.integer("JobStatus")
    if status is None:
        return None
    waits = "q" if job.holds("TransferQueued") else " "
    if status == TRANSFERRING_OUTPUT or job.holds("TransferringOutput"):
        return waits + ">"
    return "<" + waits if job.holds("TransferringInput") else _STATUS_LETTERS.get(status, " ") + " "


def _description(_: object, job: Record) -> str | None:
    command = job.string("Cmd")
    if command is None:
        return None
    if description := job.string("MATCH_EXP_JobDescription") or job.string("JobDescription"):
        return f"({description})"
    arguments = job.string("Arguments") or job.string("Args")
    return command.rpartition("/")[2] + (f" {arguments}" if arguments else "")


def _command(_: object, job: Record) -> str | None:
    command, arguments = job.string("Cmd"), job.string("Args")
    if arguments is None:
        arguments = job.string("Arguments")
    return command if command is None or arguments is None else f"{command} {arguments}"


def _megabytes(_: object, job: Record) -> float | None:
    usage = job.integer("MemoryUsage")
    if usage is not None:
        return usage
    image = job.integer("ImageSize")
    return None if image is None else image / 1024


def dag_of(job: Record) -> int | None:
    """The cluster of the DAG whose node this job is."""
    cluster = plain(job.value("DAGManJobId")).partition(".")[0]
    return int(cluster) or None if cluster.isdecimal() and len(cluster) < 20 else None


def node_name(job: Record) -> str | None:
    return None if job.stored("DAGManJobId") is None else job.string("DAGNodeName")


def batch_name(job: Record) -> str | None:
    name = job.string("JobBatchName")
    if name is not None:
        return name
    if job.integer("JobUniverse") == SCHEDULER_UNIVERSE:
        return f"DAG: {job.job_id[0]}"
    node = node_name(job)
    return None if node is None else f"NODE: {node}"


def run_time(*, is_cumulative: bool = False) -> Renderer:
    def render(_: object, job: Record) -> float:
        now, status, began = job.integer("ServerTime"), job.integer("JobStatus"), job.integer("ShadowBday")
        if not now:
            return -1
        earlier = (job.number("RemoteWallClockTime") or 0) if is_cumulative else 0
        if status in ACTIVE and began:
            return earlier + now - began
        if status in (IDLE, HELD) and not is_cumulative:
            return job.number("LastRemoteWallClockTime") or 0
        return earlier

    return Renderer(render, "ServerTime JobStatus ShadowBday RemoteWallClockTime LastRemoteWallClockTime", "%T")


def remote_host(access_point_host: Callable[[], str] = str) -> Renderer:
    def render(_: object, job: Record) -> str | None:
        universe = job.integer("JobUniverse")
        if universe in (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE) and (host := access_point_host()):
            return host
        return job.string("GridResource" if universe == GRID_UNIVERSE else "RemoteHost")

    return Renderer(render, "JobUniverse RemoteHost GridResource")


def _percentage(part: str, whole: str) -> Renderer:
    def render(_: object, job: Record) -> float | None:
        total = job.number(whole)
        return min(100 * (job.number(part) or 0) / total, 100) if total else None

    return Renderer(render, f"{part} {whole}", "%.1f")


def _megabits_a_second(_: object, job: Record) -> float | None:
    moved, seconds = (job.number("BytesSent") or 0) + (job.number("BytesRecvd") or 0), job.number("RemoteWallClockTime")
    return moved / 2**17 / seconds if moved and seconds else None


def _transfers(_: object, job: Record) -> str:
    words = [word for name, word in _TRANSFER_FLAGS.items() if job.holds(name)]
    return " transfer=" + ",".join(words) if words else ""


JOB_RENDERERS = {
    "BATCH_NAME": Renderer(lambda _, job: batch_name(job), "JobBatchName JobUniverse DAGManJobId DAGNodeName"),
    "BUFFER_IO_MISC": Renderer(_transfers, " ".join(_TRANSFER_FLAGS)),
    "CPU_TIME": run_time(),
    "CPU_UTIL": _percentage("RemoteUserCpu", "CommittedTime"),
    "DAG_OWNER": Renderer(lambda _, job: node_name(job) or job.string("Owner"), "Owner DAGManJobId DAGNodeName"),
    "DATE": of_number(date),
    "JOB_COMMAND": Renderer(_command, "Cmd Args Arguments"),
    "JOB_DESCRIPTION": Renderer(_description, "Cmd Args Arguments JobDescription MATCH_EXP_JobDescription"),
    "JOB_ID": Renderer(lambda _, job: "{}.{}".format(*job.job_id), "ClusterId ProcId"),
    "JOB_STATUS": Renderer(_status, " ".join(["JobStatus", *_TRANSFER_FLAGS])),
    "JOB_STATUS_RAW": of_number(lambda status: _STATUS_WORDS.get(int(status), "Unk").ljust(7)),
    "JOB_UNIVERSE": of_number(lambda universe: _UNIVERSE_WORDS.get(int(universe), "Unknown")),
    "MEMORY_USAGE": Renderer(_megabytes, "MemoryUsage ImageSize", "%.1f"),
    "OWNER": Renderer(lambda _, job: job.string("Owner"), "Owner"),
    "QDATE": of_number(date),
    "REMOTE_HOST": remote_host(),
    "RUNTIME": of_number(duration),
    "STDU_GOODPUT": _percentage("CommittedTime", "RemoteWallClockTime"),
    "STDU_MPBS": Renderer(_megabits_a_second, "BytesSent BytesRecvd RemoteWallClockTime", "%.2f"),
    "TIME": of_number(duration),
}
