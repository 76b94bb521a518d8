"""The worker's end of condor_ssh_to_job: it starts an ssh server inside the job, and carries bytes to and from it."""

import asyncio
import os
import sys
import tempfile
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import msgspec

from kuntur.classad import ClassAd, is_true
from kuntur.protocol.frames import HEADER_BYTES, frame, socket_path
from kuntur.protocol.message import Done, Refusal, Refused, pack
from kuntur.protocol.stream import Stream, splice
from kuntur.protocol.work import DialChannel
from kuntur.slots.run import CannotRun, Run
from kuntur.worker.containers import INSIDE_PREFIX
from kuntur.worker.execution import Placement
from kuntur.worker.inside.lobby import Lobby
from kuntur.worker.launch import Launch, wrap

if TYPE_CHECKING:
    from kuntur.worker.worker import Worker


_LOG = "_condor_ssh.log"
_BANNER_BYTES = 2**18
_INTERPRETER_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH")


async def serve_ssh(worker: "Worker", placement: Placement, dial: DialChannel) -> None:
    """The channel opens with `Done` or `Refused`. With the option `probe`, that is all."""
    reader, writer = await worker.courier.open_channel(placement.plan, dial.secret)
    with closing(writer):
        try:
            run, slot = _admit(worker, dial.attempt)
            if dial.options.get("probe"):
                writer.write(frame(pack(Done())))
            else:
                launch, lobby = _prepare(worker, placement, run, slot, str(dial.options.get("shells", "")))
                await _serve(await _start(worker, run, launch), lobby, (reader, writer))
        except Refusal as refusal:
            writer.write(frame(pack(Refused(str(refusal), refusal.code))))


def _admit(worker: "Worker", attempt: int) -> tuple[Run, ClassAd]:
    run = worker.node.active.get(attempt)
    if run is None or run.status.phase != "running" or not run.status.executed_at or run.status.stop:
        raise Refusal("The job is starting, ending or moving its files, and not running.", "unavailable")
    slot = worker.node.machine.claim_ad(run.claim) if run.claim else ClassAd({"Name": worker.name})
    allowed = worker.daemon.config.expression("ENABLE_SSH_TO_JOB")
    if allowed and not is_true(allowed.evaluate(slot, run.ad)):
        raise Refusal(f"{slot.string('Name')} lets nobody into this job: ENABLE_SSH_TO_JOB is not true.", "denied")
    if run.status.paused_by:
        raise Refusal("The job is suspended, and so would your session be.", "unavailable")
    return run, slot


def _prepare(worker: "Worker", placement: Placement, run: Run, slot: ClassAd, shells: str) -> tuple[Launch, Lobby]:
    """The server has the job's account and confinement. Only what it starts has the job's variables and container."""
    execution, scratch = worker.execution, placement.order.scratch
    image = ""
    try:
        launch = execution.launch_of(run)
        shell = Launch(path="/bin/sh", argv=["/bin/sh"], environment=launch["environment"], cwd=launch["cwd"])
        if run.claim:
            job = ClassAd({"Cmd": "/bin/sh", "TransferExecutable": False}, run.ad)
            image = execution.containers.enclose(shell, placement.order, job, slot)
    except CannotRun as refusal:
        raise Refusal(refusal.reason) from None
    choices = None if image else shells.split(",")
    if run.claim and execution.settings.wrapper:
        wrap(shell, execution.settings.wrapper)
    is_interactive = run.ad.boolean("InteractiveJob")
    variables, prefix, place = shell["environment"], INSIDE_PREFIX if image else "", slot.string("Name")
    lobby = Lobby(shell["argv"][:-1], choices, variables, prefix, place, scratch, placement.pid, is_interactive)
    launch["path"], launch["argv"] = sys.executable, [sys.executable, "-P", "-m", "kuntur.worker.inside.sshd"]
    launch["environment"] = {name: os.environ[name] for name in _INTERPRETER_VARIABLES if name in os.environ}
    launch["environment"] |= {"USER": placement.order.account.name, "HOME": placement.order.home or scratch}
    launch.pop("stdin", None)
    launch.pop("stdout", None)
    launch["stderr"], launch["appends"], launch["lingers"] = f"{scratch}/{_LOG}", True, True
    return launch, lobby


async def _start(worker: "Worker", run: Run, launch: Launch) -> Stream:
    """The server's standard input and output. It connects before it takes on the job's account."""
    arrival: asyncio.Future[Stream] = asyncio.get_running_loop().create_future()
    with (
        tempfile.TemporaryDirectory(prefix="ssh.", dir=worker.daemon.config.path("RUN")) as folder,
        socket_path(folder, "socket") as path,
        closing(await asyncio.start_unix_server(lambda *stream: arrival.set_result(stream), path)),
    ):
        launch["socket"] = path.replace("/self/", f"/{os.getpid()}/")
        either: list[asyncio.Future[Any]] = [arrival, worker.custody.start_inside(run.id, launch)]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not arrival.done():
        raise Refusal("The job ended before an ssh server could start in it.", "unavailable")
    return arrival.result()


async def _serve(server: Stream, lobby: Lobby, user: Stream) -> None:
    with closing(server[1]):
        body = msgspec.msgpack.encode(lobby)
        server[1].write(len(body).to_bytes(HEADER_BYTES) + body)
        banner = b""
        with suppress(ConnectionError):
            banner = await server[0].read(_BANNER_BYTES)
        if not banner:
            raise Refusal(
                f"No ssh server could start in the job. It takes about 40 MB of the job's memory, and the job's user "
                f"must be able to run {sys.executable}. Its errors are in {lobby.scratch}/{_LOG}."
            )
        user[1].write(frame(pack(Done())) + banner)
        await splice(user, server)
