"""How this machine's daemons are, and what the pool holds."""

import time

from kuntur.cli.options import Arguments, Command, UsageError
from kuntur.cli.pool_figures import jobs_by_user, machine_figures, totals
from kuntur.cli.terminal import harmless
from kuntur.client.connection import connect
from kuntur.client.personal import is_users_own, running_master
from kuntur.client.session import Session
from kuntur.config import Config, load_config
from kuntur.protocol.admin import MasterFacts
from kuntur.protocol.message import Refusal

COMMAND = Command(
    "kuntur status",
    "Show this machine's daemons, and the pool's cores and jobs. Exit with 1 if anything is wrong.",
    "",
    [],
    "kuntur status",
)


def _status(arguments: Arguments) -> int:
    if arguments.words:
        raise UsageError("kuntur status takes no arguments. For jobs, use condor_q or 'kuntur why'.")
    config = load_config()
    facts = running_master(config)
    if facts is None:
        start = "'kuntur up'" if is_users_own(config) else "'systemctl start kuntur' or condor_master"
        print(f"The pool is not running on this machine. Start it with {start}.")
        return 1
    _show_daemons(config, facts)
    is_well = not any(daemon.is_ailing for daemon in facts.daemons)
    if is_well:
        try:
            _show_work(Session(connect(config)))
        except Refusal as refusal:
            print(harmless(f"The manager gives no figures. {refusal}"))
            is_well = refusal.code == "denied"
    return 0 if is_well and not facts.trouble else 1


def _show_daemons(config: Config, facts: MasterFacts) -> None:
    since = time.strftime("%F %T", time.localtime(facts.started_at))
    print(
        f"{'Shared' if facts.is_shared else 'Personal'} pool on {facts.name}, Kuntur {facts.version}, up since {since}"
    )
    print(f"Manager at {facts.manager_at}; logs in {config.path('LOG')}\n")
    print(harmless(f"  {'master':<14}{'running':<10}{facts.pid:>8}  {facts.trouble}".rstrip()))
    for daemon in facts.daemons:
        title, remark = daemon.title, daemon.trouble or daemon.note
        print(harmless(f"  {title:<14}{daemon.state:<10}{daemon.pid or '':>8}  {remark}".rstrip()))
    print()


def _show_work(session: Session) -> None:
    machines = machine_figures(session)
    figures = totals(machines, jobs_by_user(session))
    print("Cores: {busy} of {cores} in use\nJobs: {running} running, {idle} idle, {held} held".format(**figures))
    if troubled := [name for name, machine in machines.items() if machine.trouble]:
        print(harmless(f"Machines that are closed or unwell: {len(troubled)}. Try 'kuntur why {troubled[0]}'."))


def main() -> int:
    return COMMAND.run(_status)
