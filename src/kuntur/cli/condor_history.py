"""Show jobs that have left the queue."""

import itertools
import sys
from collections.abc import Iterable, Iterator

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.flags import (
    OUTPUT_OPTIONS,
    chosen_attributes,
    custom_layout,
    forced_width,
    screen_width,
    whole_ad_form,
)
from kuntur.cli.output.job_layouts import history_table
from kuntur.cli.output.record import Record, projection
from kuntur.cli.output.table import Layout
from kuntur.cli.selecting import (
    CONSTRAINT,
    NAME,
    POOL,
    as_expression,
    checked,
    job_id,
    limit_of,
    open_session,
    selection_of,
)
from kuntur.config import load_config
from kuntur.protocol.jobs import QueryHistory, Selection

COMMAND = Command(
    "condor_history",
    "Show jobs that have left the queue, the latest first.",
    "[OPTIONS] [CLUSTER.PROC | CLUSTER | USER]...",
    [
        CONSTRAINT,
        Option("m|atch lim|it", "At most this many jobs", "N"),
        Option("scan|limit", "Look at no more than this many jobs", "N"),
        Option("sinc|e", "Stop at this job, or at the first for which this is true", "ID|EXPR"),
        Option("com|pletedsince", "Stop at the first job that had completed by this Unix time", "TIME"),
        Option("forw|ards nob|ackwards", "The earliest first"),
        Option("b|ackwards", "The latest first, as by default"),
        *OUTPUT_OPTIONS,
        Option("jsonl", "Print whole ads as JSON, one a line"),
        NAME,
        POOL,
        Option("sch|edd lo|cal", "This access point's history, as by default"),
        Option("fi|le", "Read a history file of HTCondor's, with no pool", "FILE"),
        Option("u|serlog", "Read jobs from their event log, with no pool, in order of id", "FILE"),
    ],
    "condor_history -limit 10 -af:jh ExitCode RemoteWallClockTime",
    refused="sta|rtd ep|ochs tr|ansfer-history dae|mon dir|ectory sea|rch ex|tract ty|pe",
    ineffective="deb|ug stream|-results diag|nostic",
)


def _since(arguments: Arguments) -> str:
    uses = arguments.every("since", "completedsince")
    if not uses:
        return ""
    text = uses[-1].values[0]
    if uses[-1].name == "completedsince":
        # A removed job has no date of completion, and must not end the scan.
        return checked(f"CompletionDate > 0 && CompletionDate <= ({text})")
    job = job_id(text)
    return as_expression(Selection(ids=[job])) if job else checked(text)


def _jobs(arguments: Arguments, attributes: list[str] | None, where: str = "") -> Iterator[Record]:
    selection, since = selection_of(arguments.words, arguments, [where]), _since(arguments)
    forwards = arguments.last("forwards", "backwards") == "forwards"
    if forwards and since:
        raise UsageError("-forwards cannot be combined with -since or -completedsince, which scan from the latest job.")
    limit, scan_limit = limit_of(arguments, "match"), limit_of(arguments, "scanlimit")
    if files := arguments.every("file", "userlog"):
        scanned = itertools.islice(_read(files[-1].name, files[-1].values[0], forwards), scan_limit)
        return _filtered(itertools.takewhile(lambda job: not (since and job.holds(since)), scanned), selection, limit)
    session = open_session(load_config(), arguments)
    if scan_limit is None:
        return map(Record, session.ads(QueryHistory(selection, attributes, limit, forwards=forwards, since=since)))
    everything = Selection(access_point=selection.access_point)
    needed = attributes and projection([*attributes, as_expression(selection)])
    ads = session.ads(QueryHistory(everything, needed, scan_limit, forwards=forwards, since=since))
    return _filtered(map(Record, ads), selection, limit)


def _read(kind: str, path: str, forwards: bool) -> Iterable[Record]:
    from kuntur.cli.output.ad_files import read_ads
    from kuntur.cli.output.logged_jobs import logged_jobs

    return read_ads(path, backwards=not forwards) if kind == "file" else logged_jobs(path)


def _filtered(jobs: Iterable[Record], selection: Selection, limit: int | None) -> Iterator[Record]:
    from kuntur.cli.output.ad_files import matching

    return itertools.islice(matching(jobs, as_expression(selection)), limit)


def _show(arguments: Arguments) -> int:
    if form := whole_ad_form(arguments):
        from kuntur.cli.output.whole_ads import write_history

        attributes = chosen_attributes(arguments)
        write_history(_jobs(arguments, attributes), form, attributes)
        return 0
    layout = custom_layout(arguments, {})
    if layout is None:
        layout = Layout(history_table())
        screen = screen_width(arguments)
        layout.table.line_width = forced_width(arguments) or (screen and screen - 1)
    if layout.order:
        print("WARNING: GROUP BY has no effect in condor_history, which goes by time.", file=sys.stderr)
    jobs = _jobs(arguments, projection(layout.table.sources()), layout.where)
    layout.table.write(jobs, has_heading=layout.has_heading, streams=True)
    return 0


def main() -> int:
    return COMMAND.run(_show)
