"""condor_run: run a shell command in the pool, as if it ran here."""

from __future__ import annotations

import os
import shutil
import signal
import sys
import tempfile

from kuntur.classad import ClassAd, quote
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.client.connection import connect
from kuntur.client.session import Session
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.job_terms import COMPLETED, HELD
from kuntur.protocol.jobs import ActOnJobs, QueryHistory, QueryJobs, whole_clusters
from kuntur.submit.context import Context, this_process
from kuntur.submit.description import Description

COMMAND = Command(
    "condor_run",
    "Run a shell command as a job, in this folder and environment; print its output and take its exit status.",
    "[options] COMMAND...",
    [
        Option("u|niverse", "The job's universe", "NAME"),
        Option("a|ppend", "Add a submit command", "LINE"),
        Option("p|arallel", "Run on this many nodes at once, and print each one's output in turn", "N"),
    ],
    "condor_run -a request_memory=2GB 'sort words | uniq -c'",
    words_end_flags=True,
)

_ENDING = ["JobStatus", "ExitBySignal", "ExitSignal", "ExitCode", "HoldReason"]


def main() -> int:
    return COMMAND.run(_action)


def _action(arguments: Arguments) -> int:
    if not arguments.words:
        raise UsageError("Give a command to run, for example: condor_run 'hostname'")
    nodes = arguments.integer("parallel")
    if nodes is not None and nodes < 1:
        raise UsageError("-parallel needs at least 1 node.")
    for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    # The files are in the working folder, as that is what a worker with a shared file system can reach.
    with tempfile.TemporaryDirectory(prefix=".condor_run.", dir=".") as made:
        folder = os.path.basename(made)
        _write_script(f"{folder}/command", " ".join(arguments.words))
        ending = _run(load_config("SUBMIT"), _description(arguments, folder, nodes))
        for node in range(nodes or 1):
            _pass_on(f"{folder}/out.{node}", f"{folder}/err.{node}")
    return _exit_status(ending)


def _write_script(path: str, command: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(f"#!{os.environ.get('SHELL') or '/bin/sh'}\n{command}\n"))
    os.chmod(path, 0o700)


def _description(arguments: Arguments, folder: str, nodes: int | None) -> Description:
    node = "$(Node)" if nodes else "0"
    lines = [
        f"universe = {arguments.value('universe') or ('parallel' if nodes else 'vanilla')}",
        f"executable = {folder}/command",
        f"output = {folder}/out.{node}",
        f"error = {folder}/err.{node}",
        "getenv = true",
        f"requirements = {' && '.join(_requirements())}",
    ]
    if nodes:
        lines += [f"machine_count = {nodes}", '+ParallelShutdownPolicy = "WAIT_FOR_ALL"']
    after = arguments.values("append")
    return Description.from_text("\n".join(lines), "condor_run", after=after, queue="")


def _requirements() -> list[str]:
    own = os.environ.get("CONDOR_REQUIREMENTS")
    wanted = {name: os.environ.get(f"CONDOR_{name.upper()}") for name in ("Arch", "OpSys")}
    return [f"({own})"] * bool(own) + [f"{name} == {quote(value)}" for name, value in wanted.items() if value]


def _run(config: Config, description: Description) -> ClassAd:
    """The job's ad once it has ended or is held. It does not stay in the queue, however this returns."""
    session = Session(connect(config))
    plans = description.clusters(Context(config, *this_process(), session.new_cluster))
    clusters, warnings = session.submit((plan.cluster, plan.ad, plan.procs) for plan in plans)
    selection = whole_clusters(clusters)
    is_queued = True
    try:
        for warning in (*description.findings, *warnings):
            print(f"WARNING: {warning}", file=sys.stderr)
        is_queued = any(any(counts) and (counts[HELD] or counts[COMPLETED]) for counts in session.watch(list(clusters)))
        ads = [*session.ads(QueryJobs(selection, _ENDING)), *session.ads(QueryHistory(selection, _ENDING, limit=1))]
    finally:
        if is_queued:
            session.connection.close()  # An interrupted wait leaves its reply on the way.
            Session(connect(config)).call(ActOnJobs("remove", selection, "condor_run ended"))
    return ClassAd.from_wire(ads[0] if ads else {})


def _pass_on(output: str, error: str) -> None:
    for path, stream in ((output, sys.stdout), (error, sys.stderr)):
        if os.path.exists(path):
            with open(path, "rb") as file:
                shutil.copyfileobj(file, stream.buffer)
            stream.flush()


def _exit_status(ending: ClassAd) -> int:
    if ending.integer("JobStatus") == HELD:
        raise KunturError(f"The job was held, so it has been removed: {ending.string('HoldReason')}")
    if ending.integer("JobStatus") != COMPLETED:
        raise KunturError("The job was removed before it ended.")
    if ending.boolean("ExitBySignal"):
        print(f"The job was killed by signal {ending.integer('ExitSignal')}.", file=sys.stderr)
        return 128 + ending.integer("ExitSignal")
    return ending.integer("ExitCode")
