"""Empty a worker of its jobs, for maintenance or to make room."""

import sys
from typing import Literal

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.selecting import POOL, checked
from kuntur.client.connection import connect
from kuntur.config import load_config
from kuntur.protocol.maintenance import CancelDrain, Drain

COMMAND = Command(
    "condor_drain",
    "Stop a worker from taking jobs, and let those that it runs finish or evict them.",
    "[OPTIONS] MACHINE",
    [
        Option("c|ancel", "Take jobs again"),
        Option("g|raceful", "Give jobs their retirement time, then their vacate time; the default"),
        Option("q|uick", "Give jobs only their vacate time"),
        Option("f|ast", "Kill jobs at once"),
        Option("rea|son", "Show this as the slots' DrainReason", "TEXT"),
        Option("r|esume-on-completion", "Take jobs again once the worker is empty"),
        Option("ex|it-on-completion", "Stop the worker once it is empty"),
        Option("rest|art-on-completion", "Restart the worker once it is empty"),
        Option("rec|onfig-on-completion", "Read the config again once the worker is empty, and take jobs again"),
        Option("req|uest-id", "Cancel only the drain with this id", "ID"),
        Option("ch|eck", "Drain only if this is true in every slot", "EXPR"),
        Option("start", "Use this as START while jobs retire; what it lets in is evicted afterwards", "EXPR"),
        Option("verb|ose", "Also print the drain's id"),
        POOL,
    ],
    'condor_drain -reason "new kernel" node7.example.org',
    ineffective="deb|ug",
)
_AFTERWARDS: tuple[Literal["resume", "exit", "restart", "reconfig"], ...] = ("resume", "exit", "restart", "reconfig")


def _drain(arguments: Arguments) -> int:
    if len(arguments.words) != 1:
        raise UsageError("Name one machine, as condor_status shows it.")
    afterwards = [step for step in _AFTERWARDS if f"{step}-on-completion" in arguments]
    if len(afterwards) > 1:
        raise UsageError(f"-{afterwards[0]}-on-completion and -{afterwards[1]}-on-completion conflict. Choose one.")
    if "cancel" in arguments and (afterwards or "check" in arguments or "start" in arguments):
        raise UsageError("-cancel does not go with -check, -start or an -on-completion option.")
    if "request-id" in arguments and "cancel" not in arguments:
        raise UsageError("-request-id goes only with -cancel.")
    name, connection = arguments.words[0], connect(load_config(), arguments.value("pool"))
    if "cancel" in arguments:
        for warning in connection.call(CancelDrain(arguments.value("request-id") or "", name=name)).warnings:
            print(f"WARNING: {warning}", file=sys.stderr)
        print(f"Sent request to cancel draining on {name}")
        return 0
    request = Drain(
        name=name,
        pace="fast" if "fast" in arguments else "quick" if "quick" in arguments else "graceful",
        reason=arguments.value("reason") or "by command",
        check=checked(arguments.value("check") or "true") if "check" in arguments else "",
        start=checked(arguments.value("start") or "false") if "start" in arguments else "",
        then=afterwards[0] if afterwards else "stay",
    )
    draining = connection.call(request)
    print(f"Sent request to drain the startd {draining.address} with {draining.worker}.")
    if "verbose" in arguments:
        print(f"\tRequest id: {draining.request_id}")
    return 0


def main() -> int:
    return COMMAND.run(_drain)
