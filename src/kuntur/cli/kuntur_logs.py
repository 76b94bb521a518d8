"""kuntur logs"""

import os
import pwd
import shutil
import stat
import sys
import time
from typing import BinaryIO

from kuntur.classad import ClassAd
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.selecting import job_id
from kuntur.cli.tailing import ask_tails, open_tail
from kuntur.client.connection import connect
from kuntur.client.session import Session
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.job_terms import ACTIVE, HELD, IDLE
from kuntur.protocol.files import ReadTails
from kuntur.protocol.jobs import AwaitJobs, QueryHistory, QueryJobs, Selection
from kuntur.protocol.message import Refusal

COMMAND = Command(
    "kuntur logs",
    "Show a job's standard output and error, whether it runs or has ended.",
    "[-f] CLUSTER.PROC",
    [Option("f|ollow", "Wait for it to start, and go on until it ends or is held")],
    "kuntur logs -f 40.1",
)

_MOST_BYTES = 2**20
_PAUSE_SECONDS = 0.3


class _Stream:
    def __init__(self, attribute: str, out: BinaryIO) -> None:
        self.attribute = attribute
        self.out = out
        self.shown = 0


def _find(session: Session, job: tuple[int, int]) -> ClassAd:
    for kind in (QueryJobs, QueryHistory):
        for ad in session.ads(kind(Selection([job]), ["JobStatus", "Owner", "Iwd", "Out", "Err"], limit=1)):
            return ClassAd.from_wire(ad)
    raise KunturError("Job {}.{} is neither in the queue nor in the history.".format(*job))


def _show_live(config: Config, job: tuple[int, int], streams: list[_Stream], follows: bool) -> bool:
    """Returns whether the job was there to answer."""
    wanted = {stream.attribute for stream in streams}
    with open_tail(connect(config), job) as channel:
        while True:
            request = ReadTails("Out" in wanted, "Err" in wanted, [], [stream.shown for stream in streams], _MOST_BYTES)
            if (tails := ask_tails(channel, request)) is None:
                return False
            for stream, tail in zip(streams, tails.files, strict=True):
                if tail.problem:
                    # The file is yet to be made, or is already on its way back.
                    continue
                if (skipped := tail.end - len(tail.data) - stream.shown) > 0:
                    print(f"[{skipped} bytes are left out]", file=sys.stderr, flush=True)
                stream.out.write(tail.data)
                stream.out.flush()
                stream.shown = tail.end
            if not follows:
                return True
            time.sleep(_PAUSE_SECONDS)


def _open_output(path: str, owner: str) -> BinaryIO:
    """The job's owner chose the path, and must not have another user open a device, or a file of that user's own."""
    handle = os.open(path, os.O_PATH)
    try:
        found = os.fstat(handle)
        if not stat.S_ISREG(found.st_mode):
            raise KunturError(f"{path!r} is not a plain file, so the job's output cannot be read back.")
        if _uid_of(owner) not in (os.geteuid(), found.st_uid):
            raise KunturError(f"The job belongs to {owner}, and {path!r} does not, so it is not shown as its output.")
        return open(f"/proc/self/fd/{handle}", "rb")
    except PermissionError:
        raise KunturError(f"You may not read {path!r}.") from None
    finally:
        os.close(handle)


def _uid_of(name: str) -> int | None:
    try:
        return pwd.getpwnam(name).pw_uid
    except KeyError:
        return int(name) if name.isdecimal() else None


def _show_stored(ad: ClassAd, streams: list[_Stream]) -> None:
    for stream in streams:
        path = os.path.join(ad.string("Iwd"), ad.string(stream.attribute))
        try:
            with _open_output(path, ad.string("Owner")) as file:
                file.seek(stream.shown)
                shutil.copyfileobj(file, stream.out)
        except FileNotFoundError:
            print(f"The job has not written {path}.", file=sys.stderr)
        stream.out.flush()


def _logs(arguments: Arguments) -> int:
    named = job_id(arguments.words[0]) if len(arguments.words) == 1 else None
    if not named:
        raise UsageError("Name one job, as in 'kuntur logs 40.1'.")
    config, job, follows = load_config(), (named[0], max(0, named[1])), "follow" in arguments
    session = Session(connect(config))
    ad = _find(session, job)
    streams = [_Stream("Out", sys.stdout.buffer), _Stream("Err", sys.stderr.buffer)][
        : 1 + (ad.get("Out") != ad.get("Err"))
    ]
    streams = [stream for stream in streams if ad.string(stream.attribute) not in ("", os.devnull)]
    if not streams:
        raise KunturError("This job keeps no output. Give its submit file an 'output' and an 'error' line.")
    counts: list[int] = []
    while (status := ad.integer("JobStatus")) in ACTIVE or (follows and status == IDLE):
        if status == IDLE:
            for stream in streams:
                stream.shown = 0
            counts = session.call(AwaitJobs([job[0]], counts)).counts
        else:
            try:
                if _show_live(config, job, streams, follows):
                    return 0
            except Refusal as refusal:
                # Any other refusal means that it is between two states.
                if refusal.code == "denied" or (refusal.code in ("unavailable", "unsupported") and not follows):
                    raise
            time.sleep(_PAUSE_SECONDS)
        ad = _find(session, job)
    _show_stored(ad, streams)
    if state := {IDLE: "idle", HELD: "held"}.get(status):
        name = "{}.{}".format(*job)
        print(f"Job {name} is {state}, and has not ended. 'kuntur why {name}' says why.", file=sys.stderr)
    return 0


def main() -> int:
    return COMMAND.run(_logs)
