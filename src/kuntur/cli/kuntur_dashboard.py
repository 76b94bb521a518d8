"""Print a one-time link that signs a browser in to the dashboard."""

import sys

from kuntur.cli.options import Arguments, Command, UsageError
from kuntur.cli.selecting import POOL, open_session
from kuntur.config import load_config
from kuntur.protocol.dashboard import OpenDashboard

COMMAND = Command(
    "kuntur dashboard",
    "Print a one-time link that signs a browser in to the dashboard, as you.",
    "[OPTIONS]",
    [POOL],
    "kuntur dashboard",
)


def _print_link(arguments: Arguments) -> int:
    if arguments.words:
        raise UsageError(f"It takes only options, not {arguments.words[0]!r}.")
    link = open_session(load_config(), arguments).call(OpenDashboard())
    print(link.url, flush=True)
    print(f"It works once, within {link.seconds} s. Whoever opens it acts as you.", file=sys.stderr)
    if link.fingerprint:
        print(
            "Your browser will not know the pool's certificate. Go on only if its SHA-256 fingerprint is",
            link.fingerprint,
            sep="\n  ",
            file=sys.stderr,
        )
    return 0


def main() -> int:
    return COMMAND.run(_print_link)
