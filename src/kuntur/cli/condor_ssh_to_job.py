"""condor_ssh_to_job: run OpenSSH's client against a server inside a running job."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.selecting import NAME, POOL, VERSION
from kuntur.cli.ssh_proxy import Node, open_channel
from kuntur.client.connection import LocalConnection, connect
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.exit_status import shell_status
from kuntur.job_terms import HELD, IDLE, RUNNING, SUSPENDED
from kuntur.protocol.jobs import ActOnJobs, QueryJobs, Selection
from kuntur.protocol.message import Refusal
from kuntur.version import print_version

COMMAND = Command(
    "condor_ssh_to_job",
    "Open a shell, or run a command, inside a running job of yours.",
    "[options] CLUSTER[.PROC[.NODE]] [COMMAND...]",
    [
        Option("ssh", "Run this in place of ssh: scp, sftp, or ssh with options of its own", "COMMAND"),
        Option("sh|ells", "The shells to try, in order; $SHELL by default", "SHELL,..."),
        Option("a|uto-retry", "Wait for a job that is not running yet"),
        Option("r|emove-on-interrupt", "Remove the job if this command is interrupted"),
        Option("X", "Forward X11"),
        Option("x", "Do not forward X11"),
        Option("k|eygen-options", "Has no effect, as no key is needed", "OPTIONS"),
        Option("d|ebug", "Have ssh say what it does"),
        NAME,
        POOL,
        VERSION,
    ],
    "condor_ssh_to_job -ssh scp 32.0 remote:results.dat .",
    words_end_flags=True,
)

# The pool has proved who is at each end of the channel, so there are no keys to check or keep.
_SETTINGS = (
    "ProxyUseFdpass=yes",
    "StrictHostKeyChecking=no",
    "UserKnownHostsFile=/dev/null",
    "GlobalKnownHostsFile=/dev/null",
    "CheckHostIP=no",
    "PubkeyAuthentication=no",
    "LogLevel=ERROR",
)
_INTERRUPTS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_STARTING_SECONDS = 2.0
_SSH_FAILED = 255


def main(argv: Sequence[str] | None = None) -> int:
    return COMMAND.run(_action, argv)


def _action(arguments: Arguments) -> int:
    if "version" in arguments:
        return print_version()
    config, node = load_config(), _node(arguments)
    if not isinstance(connect(config, arguments.value("pool")), LocalConnection):
        raise KunturError("A job is reached only from its access point. Log in there, and leave out -pool.")
    if "keygen-options" in arguments:
        print("WARNING: -keygen-options has no effect in Kuntur.", file=sys.stderr)
    argv = _ssh_command(arguments, node)
    if "remove-on-interrupt" not in arguments:
        _await_job(config, node, "auto-retry" in arguments)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and ssh would inherit that.
            signal.signal(number, signal.SIG_DFL)
        os.execvp(argv[0], argv)
    for number in _INTERRUPTS:
        signal.signal(number, signal.default_int_handler)
    status = _SSH_FAILED
    try:
        _await_job(config, node, "auto-retry" in arguments)
        status = subprocess.run(argv, check=False).returncode
    finally:
        if not 0 <= status < _SSH_FAILED:
            connect(config).call(ActOnJobs("remove", Selection([node[:2]]), "condor_ssh_to_job was interrupted"))
    return shell_status(status)


def _node(arguments: Arguments) -> Node:
    parts = arguments.words[0].removesuffix(".").split(".") if arguments.words else []
    if not 1 <= len(parts) <= 3 or not all(part.isdecimal() and len(part) < 19 for part in parts):
        raise UsageError("Name a job first, as in 'condor_ssh_to_job 32.0'.")
    cluster, proc, node = [*map(int, parts), 0, 0][:3]
    return cluster, proc, node


def _ssh_command(arguments: Arguments, node: Node) -> list[str]:
    try:
        program, *own = shlex.split(arguments.value("ssh") or "ssh")
    except ValueError as error:
        raise UsageError(f"The command after -ssh cannot be read: {error}.") from None
    if not shutil.which(program):
        raise KunturError(f"There is no {program} on PATH. Install OpenSSH's client.")
    shells = arguments.value("shells") or os.environ.get("SHELL", "")
    proxy = shlex.join([sys.executable, "-P", "-m", "kuntur.cli.ssh_proxy", *map(str, node), shells])
    settings = [f"ProxyCommand={proxy.replace('%', '%%')}", *_SETTINGS]
    if choices := arguments.every("X", "x"):
        settings.append(f"ForwardX11={'yes' if choices[-1].name == 'X' else 'no'}")
        settings.append("ForwardX11Trusted=yes")
    if "debug" in arguments:
        settings.insert(0, "LogLevel=DEBUG")
    # scp finds its host among the user's words, under any name.
    host = [] if os.path.basename(program).startswith("scp") else ["condor-job.{}.{}".format(*node)]
    return [program, "-F", os.devnull, *own, *(f"-o{each}" for each in settings), *host, *arguments.words[1:]]


def _await_job(config: Config, node: Node, is_patient: bool) -> None:
    """A job is shown as running a moment before its program has started, so even the impatient wait a little."""
    deadline, pause, has_spoken = time.monotonic() + _STARTING_SECONDS, 0.05, False
    while True:
        try:
            open_channel(config, node, {"probe": True}).close()
            return
        except Refusal as refusal:
            if refusal.code in ("denied", "not_found"):
                raise
            status, reason = _standing(config, node)
            is_starting = status == RUNNING and time.monotonic() < deadline
            if status == HELD:
                raise KunturError(f"The job is held: {reason}") from None
            if not (is_starting or (is_patient and status in (IDLE, RUNNING, SUSPENDED))):
                raise
        if is_patient and not has_spoken:
            print("Waiting for job to start...", file=sys.stderr)
            has_spoken = True
        time.sleep(pause := min(1.5 * pause, 1))


def _standing(config: Config, node: Node) -> tuple[object, object]:
    connection = connect(config)
    ads = connection.insist(QueryJobs(Selection([node[:2]]), ["JobStatus", "HoldReason", "MaxHosts"])).ads
    connection.close()
    ad = ads[0] if ads else {}
    if isinstance(nodes := ad.get("MaxHosts", 1), int) and node[2] >= nodes:
        raise KunturError("Job {}.{} has no node {}.".format(*node))
    return ad.get("JobStatus"), ad.get("HoldReason")
