"""condor_tail: show the end of a running job's output."""

from __future__ import annotations

import os
import socket
import sys
import time

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.selecting import NAME, POOL, VERSION, job_id
from kuntur.cli.tailing import ask_tails, open_tail
from kuntur.client.connection import connect
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.job_terms import HELD, IDLE
from kuntur.protocol.files import ReadTails
from kuntur.protocol.jobs import QueryJobs, Selection
from kuntur.protocol.message import Refusal
from kuntur.version import print_version

COMMAND = Command(
    "condor_tail",
    "Show the last bytes of a running job's standard output, or of files in its working directory.",
    "[options] CLUSTER.PROC [FILE...]",
    [
        Option("f|ollow", "Go on showing what is added, until the job ends"),
        Option("max|bytes", "Show at most this much of each file at a time; 1024 by default", "BYTES"),
        Option("stde|rr", "Show standard error, in place of standard output"),
        Option("stdo|ut", "Show standard output too"),
        Option("no-stdout", "Do not show standard output"),
        Option("auto|-retry", "Wait for a job that is not running yet"),
        NAME,
        POOL,
        VERSION,
    ],
    "condor_tail -follow 40.1",
    ineffective="d|ebug",
)

_DEFAULT_BYTES = 1024
_PAUSE_SECONDS = 0.5


def _job(arguments: Arguments) -> tuple[int, int]:
    job = job_id(arguments.words[0]) if arguments.words else None
    if not job:
        raise UsageError("Name a job first, as in 'condor_tail 40.1'.")
    return job[0], max(0, job[1])


def _request(arguments: Arguments) -> ReadTails:
    names = [os.fsencode(word) for word in arguments.words[1:]]
    is_replaced = "no-stdout" in arguments or "stderr" in arguments or bool(names)
    most_bytes = arguments.integer("maxbytes")
    request = ReadTails(
        "stdout" in arguments or not is_replaced,
        "stderr" in arguments,
        names,
        [],
        _DEFAULT_BYTES if most_bytes is None else most_bytes,
    )
    if not (request.stdout or request.stderr or names):
        raise UsageError("-no-stdout leaves nothing to show. Add -stderr, or name a file.")
    return request


def _open_channel(arguments: Arguments, job: tuple[int, int]) -> socket.socket:
    config = load_config()
    was_waiting = False
    while True:
        connection = connect(config, arguments.value("pool"), arguments.value("name"))
        try:
            return open_tail(connection, job)
        except Refusal as refusal:
            if "auto-retry" not in arguments or refusal.code == "denied":
                raise
            ads = connection.call(QueryJobs(Selection([job]), ["JobStatus"])).ads
            connection.close()
            is_waiting = bool(ads) and ads[0].get("JobStatus") in (IDLE, HELD)
            # One that has begun since it was refused gets another try.
            if not (is_waiting or (ads and was_waiting)):
                raise
            was_waiting = is_waiting
            time.sleep(_PAUSE_SECONDS)


def _tail(arguments: Arguments) -> int:
    if "version" in arguments:
        return print_version()
    job, request = _job(arguments), _request(arguments)
    with _open_channel(arguments, job) as channel:
        while tails := ask_tails(channel, request):
            sys.stdout.buffer.write(b"".join(tail.data for tail in tails.files))
            sys.stdout.buffer.flush()
            problems = [tail.problem for tail in tails.files if tail.problem]
            if problems and not request.offsets and "auto-retry" not in arguments:
                raise KunturError(" ".join(problems))
            request.offsets = [tail.end for tail in tails.files]
            if not (problems or "follow" in arguments):
                break
            time.sleep(_PAUSE_SECONDS)
    if not request.offsets:
        raise KunturError("Job {}.{} is no longer running.".format(*job))
    return 0


def main() -> int:
    return COMMAND.run(_tail)
