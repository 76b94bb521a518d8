"""kuntur top"""

import sys

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from kuntur.cli.options import Arguments, Command, Option
from kuntur.cli.pool_figures import MachineFigures, jobs_by_user, machine_figures, totals
from kuntur.cli.selecting import POOL, open_session
from kuntur.cli.terminal import harmless
from kuntur.cli.watching import changes
from kuntur.client.session import Session
from kuntur.config import load_config

COMMAND = Command(
    "kuntur top",
    "Watch the pool's users and machines, live. Ctrl-C ends it.",
    "[OPTIONS]",
    [Option("once", "Print it once, as it does when its output is not a terminal"), POOL],
    "kuntur top",
)

_LINES_AROUND_ROWS = 8
_HEADLINE = (
    "{busy} of {cores} cores in use on {machines} machine(s). Jobs: {running} running, {idle} idle, {held} held.\n"
)


def _users(users: dict[str, list[int]], most: int) -> Table:
    table = Table("USER", box=None, pad_edge=False)
    for heading in ("RUNNING", "IDLE", "HELD"):
        table.add_column(heading, justify="right")
    for name in sorted(users, key=users.__getitem__, reverse=True)[:most]:
        table.add_row(Text(harmless(name)), *map(str, users[name]))
    return table


def _machines(machines: dict[str, MachineFigures], most: int) -> Table:
    table = Table("MACHINE", "CORES", "", "", box=None, pad_edge=False)
    for name, each in sorted(machines.items(), key=lambda item: (not item[1].trouble, -item[1].busy, item[0]))[:most]:
        remark = Text(harmless(each.trouble or each.note), "red" if each.trouble else "", no_wrap=True)
        table.add_row(
            Text(harmless(name)), f"{each.busy}/{each.cores}", ProgressBar(each.cores or 1, each.busy, 20), remark
        )
    return table


def _view(session: Session, rows: int) -> Group:
    machines, users = machine_figures(session), jobs_by_user(session)
    user_rows = min(len(users), rows // 2)
    headline = Text(_HEADLINE.format(**totals(machines, users)), "bold")
    return Group(headline, _users(users, user_rows), Text(), _machines(machines, rows - user_rows))


def _top(arguments: Arguments) -> int:
    session, console = open_session(load_config(), arguments), Console()
    if "once" in arguments or not sys.stdout.isatty():
        console.print(_view(session, sys.maxsize))
        return 0
    with Live(console=console, screen=True, auto_refresh=False) as live:
        for _ in changes(session):
            live.update(_view(session, max(2, console.height - _LINES_AROUND_ROWS)), refresh=True)
    return 0


def main() -> int:
    return COMMAND.run(_top)
