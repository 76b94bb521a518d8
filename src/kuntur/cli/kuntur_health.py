"""kuntur health"""

import signal

from kuntur.cli.options import Arguments, Command, Option
from kuntur.cli.pool_figures import jobs_by_user, machine_figures, totals
from kuntur.cli.selecting import POOL, open_session
from kuntur.cli.terminal import harmless
from kuntur.client.personal import running_master
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.protocol.message import Refusal
from kuntur.protocol.status import QueryStatus

COMMAND = Command(
    "kuntur health",
    "Check the pool, as a Nagios plugin: exit with 0 for OK, 1 for WARNING, 2 for CRITICAL and 3 for UNKNOWN.",
    "[OPTIONS]",
    [
        Option("min-machines", "Fewer machines than this is a warning, and none is critical. By default 1", "N"),
        Option("max-held", "More held jobs than this is a warning. By default there is no limit", "N"),
        Option("t|imeout", "No answer within this long is critical. By default 10", "SECONDS"),
        POOL,
    ],
    "kuntur health --min-machines 40 --max-held 1000",
)

OK, WARNING, CRITICAL, UNKNOWN = range(4)
_WORDS = ("OK", "WARNING", "CRITICAL", "UNKNOWN")
Problem = tuple[int, str]


def _examine(arguments: Arguments) -> tuple[list[Problem], dict[str, int]]:
    config, problems = load_config(), list[Problem]()
    if "pool" not in arguments and (facts := running_master(config)):
        ailing = [each for each in facts.daemons if each.is_ailing]
        problems += [(CRITICAL, f"The {each.title} is {each.state}. {each.trouble}") for each in ailing]
    session = open_session(config, arguments)
    faults = [ad.get("StoreFault") for ad in session.ads(QueryStatus("manager", projection=["StoreFault"]))]
    problems += [(CRITICAL, f"The store takes no writes: {fault}") for fault in faults if fault]
    machines = machine_figures(session)
    figures = totals(machines, jobs_by_user(session))
    fewest, most_held = arguments.integer("min-machines"), arguments.integer("max-held")
    if len(machines) < (1 if fewest is None else fewest):
        problems.append((WARNING if machines else CRITICAL, f"The pool has {len(machines)} machine(s)."))
    if most_held is not None and figures["held"] > most_held:
        problems.append((WARNING, f"{figures['held']} job(s) are held."))
    problems += [(WARNING, f"{name}: {each.trouble}") for name, each in machines.items() if each.trouble]
    return problems, figures


def _time_out(*_: object) -> None:
    raise Refusal("The pool did not answer in time.", "unavailable")


def _report(arguments: Arguments) -> int:
    figures: dict[str, int] = {}
    try:
        signal.signal(signal.SIGALRM, _time_out)
        signal.alarm(max(1, arguments.integer("timeout") or 10))
        problems, figures = _examine(arguments)
    except (KunturError, OSError) as error:
        is_down = isinstance(error, Refusal) and error.code == "unavailable"
        problems = [(CRITICAL if is_down else UNKNOWN, str(error))]
    finally:
        signal.alarm(0)
    problems.sort(reverse=True)
    level, summary = (
        problems[0] if problems else (OK, "{busy} of {cores} cores in use, {idle} jobs idle".format(**figures))
    )
    # A bar starts the performance data.
    first, *rest = (
        harmless(text).replace("|", "/").strip() for text in (summary, *(text for _, text in problems[1:20]))
    )
    data = " ".join(f"{name}={value};;;0" for name, value in figures.items())
    print(f"KUNTUR {_WORDS[level]} - {first}" + (f" | {data}" if data else ""), *rest, sep="\n")
    return level


def main() -> int:
    levels = [OK]

    def report(arguments: Arguments) -> int:
        levels.append(_report(arguments))
        return 0

    # To Nagios, a mistake on the command line is not a warning.
    return UNKNOWN if COMMAND.run(report) else levels[-1]
