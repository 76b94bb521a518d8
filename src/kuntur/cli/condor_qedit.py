"""Change attributes of queued jobs."""

import itertools
import sys
from collections.abc import Iterator

from kuntur.classad import parse
from kuntur.classad.wire import WireAd, to_wire
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.ad_files import read_ads
from kuntur.cli.selecting import CONSTRAINT, NAME, POOL, as_expression, checked, job_id, open_session, selection_of
from kuntur.config import load_config
from kuntur.config.attributes import is_unknown_name, misspelt_attributes
from kuntur.errors import KunturError
from kuntur.protocol.jobs import EditJobs, Selection

COMMAND = Command(
    "condor_qedit",
    "Change attributes of queued jobs. A string needs its own quotes, inside the shell's.",
    "[OPTIONS] (CLUSTER.PROC... | CLUSTER... | USER) (NAME VALUE | NAME=VALUE)...",
    [
        CONSTRAINT,
        Option("o|wner", "Only this user's jobs", "USER"),
        Option("j|obids", "Only these jobs", "ID,ID"),
        Option("ed|its", "Take the changes from the first ad of a file", "FILE", modifiers=True),
        Option("dry|-run", "Say whether it would work, and change nothing"),
        NAME,
        POOL,
    ],
    "condor_qedit 12 RequestMemory 4096",
    refused="diag|nostic",
    ineffective="d|ebug for|ward",
)


def _selection_and_edits(arguments: Arguments) -> tuple[Selection, list[str]]:
    words = arguments.words
    ids = " ".join(arguments.values("jobids")).replace(",", " ").split()
    if not all(map(job_id, ids)):
        raise UsageError(f"-jobids needs ids such as 12.0,12.1, not {' '.join(ids)!r}.")
    if arguments.every("constraint", "owner", "jobids"):
        named = ids
    else:
        named = list(itertools.takewhile(job_id, words)) or words[:1]
        words = words[len(named) :]
    owners = [Selection(owners=given.values) for given in arguments.every("owner")]
    selection = selection_of(named, arguments, map(as_expression, owners))
    if not (named or selection.constraint):
        raise UsageError("Name the jobs first: by id, by user or with -constraint.")
    selection.mine = not (named or owners)
    return selection, words


def _assignments(words: list[str]) -> Iterator[tuple[str, str]]:
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if not (name.strip().isidentifier() and name.isascii()):
            raise UsageError(f"{name!r} is not the name of an attribute. Nothing was changed.")
        value = value if equals else next(rest, "")
        if not value.strip():
            raise UsageError(f"{name} needs a value after it. Nothing was changed.")
        yield name.strip(), checked(value)


def _doubts(attributes: WireAd) -> Iterator[str]:
    """Edits that are made, but probably not as they were meant."""
    for name, value in attributes.items():
        for _, meant in misspelt_attributes(name):
            yield f"{name} is not a known attribute. Did you mean {meant}?"
        word = value[0] if isinstance(value, tuple) else ""
        if word.isidentifier() and is_unknown_name(word, attributes):
            yield f"Without quotes, {word} names an attribute. If it is text, write '\"{word}\"'."


def _edit(arguments: Arguments) -> int:
    selection, words = _selection_and_edits(arguments)
    attributes: WireAd = {}
    for given in arguments.every("edits"):
        for record in itertools.islice(read_ads(given.values[0]), 1):
            attributes |= record.wire
    attributes |= {name: to_wire(parse(value)) for name, value in _assignments(words)}
    if not attributes:
        raise UsageError("Give an attribute and its new value after the jobs.")
    config = load_config()
    selection.mine &= config.boolean("CONDOR_Q_ONLY_MY_JOBS")
    is_dry = "dry-run" in arguments
    outcome = open_session(config, arguments).call(EditJobs(selection, attributes, dry_run=is_dry))
    if outcome.done:
        for name in sorted(attributes):
            print(f'{"Can " * is_dry}Set attribute "{name}" for {outcome.done} matching jobs.')
        for doubt in _doubts(attributes):
            print(f"WARNING: {doubt}", file=sys.stderr)
    if outcome.denied:
        raise KunturError(f"Permission denied: {outcome.denied} of the jobs are not yours, and were not changed.")
    if not outcome.done:
        raise KunturError("No queued job matches, so nothing was changed.")
    return 0


def main() -> int:
    return COMMAND.run(_edit)
