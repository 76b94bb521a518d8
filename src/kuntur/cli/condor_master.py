"""Start this machine's daemons."""

import os
import signal
import sys
from collections.abc import Callable

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.client.personal import require_health, running_master
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.master.guard import Guard
from kuntur.master.life import run_master

COMMAND = Command(
    "condor_master",
    "Start the daemons that DAEMON_LIST names, and keep them running.",
    "[-f] [-guard] [-t] [-pidfile FILE]",
    [
        Option("f|oreground", "Stay in the foreground"),
        Option("g|uard", "Stay in the foreground as the master's parent, and start it again if it crashes"),
        Option("b|ackground", "Go into the background once the daemons are started; the default"),
        Option("t|erminal", "Log to standard error as well, and stay in the foreground"),
        Option("c|onfig", "Read this config file in place of the usual one", "FILE"),
        Option("pi|dfile", "Write the master's process id to this file", "FILE"),
    ],
    "condor_master -f",
)
_SETTLE_SECONDS = 20


def _start(arguments: Arguments) -> int:
    if arguments.words:
        raise UsageError(f"condor_master takes no word such as {arguments.words[0]!r}.")
    config = arguments.value("config") or os.environ.get("CONDOR_CONFIG")
    if config:
        os.environ["CONDOR_CONFIG"] = os.path.abspath(config) if os.path.isfile(config) else config
    pidfile = os.path.abspath(name) if (name := arguments.value("pidfile")) else None
    is_verbose = "terminal" in arguments
    again = [sys.executable, "-P", "-m", "kuntur.cli.condor_master", "-t" if is_verbose else "-f"]
    if "guard" in arguments:
        _name_process("kuntur-guard")
        return Guard([*again, "-pidfile", pidfile] if pidfile else again).run()
    detach = None if is_verbose or "foreground" in arguments else _fork()

    def on_started() -> None:
        if pidfile:
            with open(pidfile, "w") as file:
                print(os.getpid(), file=file)
        if detach:
            detach()

    _name_process(COMMAND.name)
    run_master(again, is_verbose, on_started)
    return 0


def _name_process(name: str) -> None:
    with open("/proc/self/comm", "w") as comm:
        comm.write(name)


def _fork() -> Callable[[], None]:
    """Go on in a child. The parent waits until the function returned is called, so that errors reach the terminal."""
    listening, telling = os.pipe()
    if os.fork():
        os.close(telling)
        if not os.read(listening, 1):
            os._exit(1)
        _wait_for_daemons()
        sys.stderr.flush()
        os._exit(0)
    os.close(listening)
    os.setsid()
    os.chdir("/")

    def detach() -> None:
        nothing = os.open(os.devnull, os.O_RDWR)
        for standard in range(3):
            os.dup2(nothing, standard)
        os.write(telling, b".")
        os.close(telling)

    return detach


def _wait_for_daemons() -> None:
    """So that the next command finds them serving. A slow start is no failure: the master goes on trying."""
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(_SETTLE_SECONDS)
    try:
        if facts := running_master(load_config(), when_settled=True):
            require_health(facts)
    except KunturError as error:
        print(f"WARNING: {error}", file=sys.stderr)


def main() -> int:
    return COMMAND.run(_start)


if __name__ == "__main__":
    sys.exit(main())
