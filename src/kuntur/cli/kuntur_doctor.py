"""kuntur doctor"""

import os
import shutil
import stat
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from kuntur.cli.options import Arguments, Command
from kuntur.cli.pool_figures import machine_figures
from kuntur.cli.terminal import harmless
from kuntur.client.connection import connect
from kuntur.client.personal import is_users_own, running_master
from kuntur.client.session import Session
from kuntur.config import Config, load_config
from kuntur.config.check import check_config
from kuntur.errors import KunturError
from kuntur.protocol.status import QueryStatus
from kuntur.security.wallet import find_tokens
from kuntur.version import VERSION

COMMAND = Command(
    "kuntur doctor",
    "Look for what is wrong with this machine's installation, and say how to mend it. Exit with 1 if anything is.",
    "",
    [],
    "kuntur doctor",
)

_LITTLE_SPACE = 500 * 2**20
_SOON_SECONDS = 14 * 86400
_CLOCK_SECONDS = 60


def _closed_to_others(path: str) -> Path | None:
    real = Path(path).resolve()
    return next(
        (each for each in (real, *real.parents) if each.exists() and not each.stat().st_mode & stat.S_IXOTH), None
    )


def _installation(config: Config) -> Iterator[str]:
    scripts, found = sysconfig.get_path("scripts"), shutil.which("condor_submit")
    if found is None or "kuntur" not in Path(found).read_text(errors="replace")[:2000]:
        yield f"The condor_submit on PATH is {found or 'missing'}, not Kuntur's. Put {scripts} first on PATH."
    for path in () if is_users_own(config) else (sys.executable, os.path.dirname(__file__)):
        if closed := _closed_to_others(path):
            yield f"Other users cannot pass through {closed} to {path}. Install Kuntur where they can, such as /opt."


def _config(config: Config) -> Iterator[str]:
    yield from map(str, check_config(config, counts_accepted=True))
    if config.string("CONDOR_ADMIN") and not os.access(config.path("MAIL"), os.X_OK):
        yield f"CONDOR_ADMIN gets no mail, as {config.path('MAIL')} cannot be run. Install a mailer, or set MAIL."


def _folders(config: Config) -> Iterator[str]:
    for knob in ("SPOOL", "EXECUTE", "LOG", "RUN"):
        path = config.path(knob)
        if not os.path.isdir(path):
            continue
        if knob != "RUN" and (free := shutil.disk_usage(path).free) < _LITTLE_SPACE:
            yield f"{knob} ({path}) has {free >> 20} MB free. Make room, or move it."
        if knob != "LOG" and not is_users_own(config) and (closed := _closed_to_others(path)):
            yield f"Users cannot pass through {closed} to {knob}. Run: chmod o+x {closed}"
        if os.stat(path).st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH:
            yield f"Any user can replace what is in {knob}. Run: chmod o-w {path}"
        if knob == "EXECUTE" and os.statvfs(path).f_flag & os.ST_NOEXEC:
            yield f"EXECUTE ({path}) is mounted noexec, so no transferred program can run. Move it, or mount it again."


def _tokens(config: Config) -> Iterator[str]:
    held, problems = find_tokens(config)
    yield from problems
    for claims in (each.claims for each in held):
        if claims.expires_at and claims.expires_at < time.time() + _SOON_SECONDS:
            day = time.strftime("%F", time.localtime(claims.expires_at))
            yield f"The token of {claims.identity} expires on {day}. Get a new one with 'kuntur token' on the manager."


def _daemons(config: Config) -> Iterator[str]:
    facts = running_master(config)
    if facts is None:
        yield f"No master runs here. Start it with {'kuntur up' if is_users_own(config) else 'condor_master'}."
        return
    if facts.trouble:
        yield facts.trouble
    if facts.version != VERSION:
        yield f"The daemons are of version {facts.version}, and the commands of {VERSION}. Run condor_restart."
    for daemon in facts.daemons:
        if daemon.is_ailing:
            yield f"The {daemon.title} is {daemon.state}. {daemon.trouble} See {daemon.log}"


def _pool(config: Config) -> Iterator[str]:
    session = Session(connect(config))
    for manager in session.ads(QueryStatus("manager", projection=["StoreFault", "MyCurrentTime"])):
        if manager.get("StoreFault"):
            yield f"The store takes no writes: {manager['StoreFault']}. Free space on its disk."
        if isinstance(now := manager.get("MyCurrentTime"), int) and abs(now - time.time()) > _CLOCK_SECONDS:
            yield f"This machine's clock is {abs(now - time.time()):.0f} s from the manager's. Run NTP on both."
    machines = machine_figures(session)
    if not machines:
        yield "The pool has no machine to run jobs. Add STARTD to DAEMON_LIST, or use 'kuntur join' on another."
    yield from (f"{name}: {each.trouble} Ask 'kuntur why {name}'." for name, each in machines.items() if each.trouble)


_CHECKS: dict[str, Callable[[Config], Iterator[str]]] = {
    "installation": _installation,
    "config": _config,
    "folders": _folders,
    "tokens": _tokens,
    "daemons": _daemons,
    "pool": _pool,
}


def _examine(_: Arguments) -> int:
    config, is_well = load_config(), True
    for name, check in _CHECKS.items():
        problems: list[str] = []
        try:
            problems.extend(check(config))
        except (KunturError, OSError) as error:
            problems.append(str(error))
        print(f"{name:<14}{'NOT OK' if problems else 'ok'}", *(f"  {harmless(each)}" for each in problems), sep="\n")
        is_well &= not problems
    return 0 if is_well else 1


def main() -> int:
    return COMMAND.run(_examine)
