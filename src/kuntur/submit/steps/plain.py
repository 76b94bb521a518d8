"""Commands that do no more than set one attribute."""

from __future__ import annotations

from functools import partial

from kuntur.classad import ERROR, UNDEFINED, parse_ads
from kuntur.submit import values
from kuntur.submit.commands import BY_SPELLING, Command
from kuntur.submit.job import Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.classad.wire import WireValue
    from kuntur.submit.job import Step


def steps(job: Job, universe: str) -> list[Step]:
    """A step for each plain command in the file that belongs to `universe`, or with "" to all universes."""
    present = dict.fromkeys(BY_SPELLING[name] for name in job.macros.names() if name in BY_SPELLING)
    commands = [command for command in present if command.is_plain and command.universe == universe]
    if not universe:
        commands += site_commands(job)
    return [partial(_assign, command, _KINDS[command.kind]) for command in commands if command.kind in _KINDS]


def site_commands(job: Job) -> list[Command]:
    """The commands of EXTENDED_SUBMIT_COMMANDS. Each is declared by a value of its type."""
    declared = job.config.get("EXTENDED_SUBMIT_COMMANDS")
    if not declared:
        return []
    return [_site_command(name, example) for ad in parse_ads(declared) for name, example in ad.items()]


def _site_command(name: str, example: object) -> Command:
    if example is UNDEFINED or example is ERROR:
        return Command((name, "ignored" if example is UNDEFINED else "forbidden", name, ""))
    kind = "expression"
    if isinstance(example, bool):
        kind = "boolean"
    elif isinstance(example, int):
        kind = "integer" if example < 0 else "count"
    elif isinstance(example, str):
        kind = "list" if "," in example else "path" if example.lower().startswith("file") else "label"
    return Command((name, kind, name, ""))


def _assign(command: Command, convert: Callable[[Job, str, str], WireValue], job: Job) -> None:
    if text := job.text(command.name):
        job.set(command.attribute, convert(job, command.name, text))


def _count(job: Job, command: str, text: str) -> int:
    number = job.integer(command) or 0
    if number < 0:
        raise job.bad_value(command, "is negative.", "Write 0 or more.")
    return number


def _signal(job: Job, command: str, text: str) -> str:
    from signal import Signals

    for name, signal in Signals.__members__.items():
        if text.upper() == name:
            return name
        if text == str(signal.value):
            return signal.name
    raise job.bad_value(command, "is not a signal.", "Write a name such as SIGTERM, or its number.")


def _forbidden(job: Job, command: str, text: str) -> str:
    raise job.bad_value(command, "is not allowed in this pool.", "Remove the line.")


_KINDS: dict[str, Callable[[Job, str, str], WireValue]] = {
    "string": lambda job, command, text: text,
    "label": lambda job, command, text: values.unquoted(text),
    "list": lambda job, command, text: ",".join(values.words(text)),
    "path": lambda job, command, text: job.path(text),
    "boolean": lambda job, command, text: job.boolean(command),
    "integer": lambda job, command, text: job.integer(command) or 0,
    "expression": lambda job, command, text: job.expression(text, command),
    "count": _count,
    "signal": _signal,
    "forbidden": _forbidden,
}
