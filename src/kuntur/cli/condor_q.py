"""Show the jobs in a queue."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from kuntur.cli.lean_msgspec import replace
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.flags import OUTPUT_OPTIONS, chosen_attributes, whole_ad_form
from kuntur.cli.output.job_totals import Totals
from kuntur.cli.output.queue_report import QueueReport, chosen_view
from kuntur.cli.output.record import Record
from kuntur.cli.queues import FileQueue, PoolQueue, Queue
from kuntur.cli.selecting import (
    CONSTRAINT,
    NAME,
    POOL,
    VERSION,
    all_of,
    as_expression,
    checked,
    naming_clauses,
    open_session,
    selection_of,
)
from kuntur.client.session import Session
from kuntur.config import Config, load_config
from kuntur.protocol.jobs import WHOLE_CLUSTER, Selection
from kuntur.version import print_version

COMMAND = Command(
    "condor_q",
    "Show queued jobs: your own, unless you name others.",
    "[OPTIONS] [CLUSTER.PROC | CLUSTER | USER]...",
    [
        Option("al|lusers al|l-users", "Everyone's jobs"),
        CONSTRAINT,
        Option("r|un", "Only running jobs, with their slots"),
        Option("idl|e", "Only idle jobs, with their requests"),
        Option("ho|ld he|ld", "Only held jobs, with the reasons; after a colon, CODE or CODE/SUBCODE", modifiers=True),
        Option("hold-c|odes holdc|odes", "A line for each kind of hold", modifiers=True),
        Option("lim|it", "At most this many jobs", "N"),
        Option("ba|tch pro|gress", "A line for each batch, as by default"),
        Option("nob|atch", "A line for each job"),
        Option("da|g", "Draw a DAG's nodes under it"),
        Option("par|allel", "Add a line for each further node of a parallel job"),
        Option("fact|ory", "In place of jobs, the clusters that have max_idle or max_materialize"),
        Option("io", "Only jobs that are moving files, with the bytes moved"),
        Option("gr|id", "Only grid jobs and jobs on routes, with their state and id in the other system"),
        Option("go|odput", "How much of each job's time was well spent"),
        Option("cp|utime", "Show CPU time in place of run time"),
        Option("cur|rentrun", "Show the time of the latest run, as by default"),
        Option("cum|ulative-time", "Show the time of all runs"),
        Option("tot|als", "Only the totals"),
        Option("an|alyze an|alyse", "Say why each job waits or what befell it, as 'kuntur why' does", modifiers=True),
        Option("be|tter-analyze be|tter-analyse", "Also count the slots that meet each clause", modifiers=True),
        *OUTPUT_OPTIONS,
        NAME,
        POOL,
        Option("g|lobal", "The queue of every access point"),
        Option("sched|d-constraint", "The queues of the access points for which this is true", "EXPR"),
        Option("s|ubmitter", "The jobs of this user or accounting group, in every queue", "NAME"),
        Option("j|obads", "Read jobs from a file of ads, with no pool", "FILE", modifiers=True),
        Option("u|serlog", "Read jobs from their event log, with no pool", "FILE"),
        VERSION,
    ],
    "condor_q -nobatch -constraint 'RequestCpus > 1'",
    refused="a|ddress au|tocluster gro|up-by jobse|t unmat|chable dry|-run capture|-raw-results "
    "prof|ile d|irect sl|otads slotc|onstraint mc|onstraint ma|chine userp|rios rev|erse-analyze",
    ineffective="deb|ug e|xpert st|ream-results verb|ose nouserp|rios",
)
_STATUS_CLAUSES = {
    "run": "JobStatus == 2 || JobStatus == 6 || JobStatus == 7",
    "idle": "JobStatus == 1",
    "hold": "JobStatus == 5",
    "hold-codes": "JobStatus == 5",
}
_ONLY_FOR_JOBS = ("jobads", "userlog", "totals", "analyze", "better-analyze", "parallel", *_STATUS_CLAUSES)


def _status_clauses(arguments: Arguments) -> Iterator[str]:
    uses = arguments.every(*_STATUS_CLAUSES)
    if len({_STATUS_CLAUSES[given.name] for given in uses}) > 1:
        raise UsageError("Give only one of -run, -idle and -hold.")
    for given in uses:
        yield _STATUS_CLAUSES[given.name]
        yield " || ".join(map(_hold_code_clause, filter(None, given.modifiers.split(","))))


def _hold_code_clause(text: str) -> str:
    code, _, subcode = text.partition("/")
    if not (code + subcode).isdecimal():
        raise UsageError(f"{text!r} is not a hold code. Write one as 13, or with its subcode as 13/2.")
    return f"HoldReasonCode == {code}" + f" && HoldReasonSubCode == {subcode}" * bool(subcode)


def _selection(arguments: Arguments, config: Config, where: str, follows_dags: bool) -> Selection:
    elsewhere = "GridResource =!= undefined" * ("grid" in arguments)
    selection = selection_of(arguments.words, arguments, [*_status_clauses(arguments), elsewhere, where])
    is_named = arguments.words or arguments.every("allusers", "submitter")
    selection.mine = not is_named and config.boolean("CONDOR_Q_ONLY_MY_JOBS")
    alternatives = []
    if follows_dags:
        for cluster in [cluster for cluster, proc in selection.ids if proc < 1]:
            alternatives += [f"DAGManJobId == {cluster}", f'JobBatchId == "{cluster}.0"']
    if submitter := arguments.value("submitter"):
        from kuntur.classad import quote

        alternatives.append(f"(AccountingGroup ?: Owner) == {quote(submitter.partition('@')[0])}")
    if alternatives:
        selection.constraint = all_of([" || ".join(naming_clauses(selection) + alternatives), selection.constraint])
        selection.ids, selection.owners = [], []
    return selection


def _access_points(session: Session, arguments: Arguments) -> list[str]:
    names = arguments.values("name")
    if names or not _is_pool_wide(arguments):
        return names or [""]
    from kuntur.protocol.status import QueryStatus

    constraint = checked(arguments.value("schedd-constraint") or "true")
    ads = session.ads(QueryStatus("access_point", constraint, ["Name"]))
    return sorted(Record(ad).string("Name") or "" for ad in ads)


def _is_pool_wide(arguments: Arguments) -> bool:
    return bool(arguments.every("global", "schedd-constraint", "submitter"))


def _file_queue(kind: str, path: str, selection: Selection, limit: int | None) -> FileQueue:
    from kuntur.cli.output.ad_files import matching, read_ads
    from kuntur.cli.output.logged_jobs import logged_jobs

    jobs = read_ads(path) if kind == "jobads" else logged_jobs(path)
    return FileQueue(f"{kind.capitalize()}: {path}", matching(jobs, as_expression(selection)), limit)


def _queues(arguments: Arguments, config: Config, selection: Selection) -> Iterator[Queue]:
    limit = arguments.integer("limit")
    if limit is not None and limit < 1:
        raise UsageError(f"-limit needs a number above 0, not {limit}.")
    if files := arguments.every("jobads", "userlog"):
        yield _file_queue(files[-1].name, files[-1].values[0], selection, limit)
        return
    session = open_session(config, arguments)
    submitter = arguments.value("submitter") or ""
    if submitter and "@" not in submitter:
        submitter += "@" + config.string("UID_DOMAIN")
    for name in _access_points(session, arguments):
        yield PoolQueue(session, replace(selection, access_point=name), limit, submitter, "factory" in arguments)


def _write_whole(arguments: Arguments, config: Config, form: str) -> None:
    from kuntur.cli.output.whole_ads import write_whole

    selection, attributes = _selection(arguments, config, "", "dag" in arguments), chosen_attributes(arguments)
    queues = _queues(arguments, config, selection)
    if "totals" in arguments:
        write_whole(map(_summary, queues), form, None)
    else:
        write_whole(itertools.chain.from_iterable(queue.jobs(attributes) for queue in queues), form, attributes)


def _summary(queue: Queue) -> Record:
    totals = Totals()
    totals.add(queue.shares(["JobUniverse"]))
    return totals.summary(queue.facts, queue.is_mine)


def show(arguments: Arguments) -> int:
    if "version" in arguments:
        return print_version()
    if "factory" in arguments and (others := arguments.every(*_ONLY_FOR_JOBS)):
        raise UsageError(f"-factory lists a pool's factories, and -{others[0].name} is for jobs. Leave one out.")
    config = load_config()
    if arguments.every("analyze", "better-analyze"):
        from kuntur.cli.explaining import analyze

        analyze(arguments, config, _selection(arguments, config, "", False))
        return 0
    if form := whole_ad_form(arguments):
        _write_whole(arguments, config, form)
        return 0
    view = chosen_view(arguments, config)
    report = QueueReport(arguments, config, view)
    selection = _selection(arguments, config, report.layout.where, view == "batch" or "dag" in arguments)
    names_procs = any(proc != WHOLE_CLUSTER for _, proc in selection_of(arguments.words, arguments).ids)
    is_partial = names_procs or bool(arguments.every("constraint", "limit", *_STATUS_CLAUSES))
    is_global = bool(arguments.every("global", "schedd-constraint"))
    queues = list(_queues(arguments, config, selection))
    is_many = is_global or len(queues) > 1
    shown = [report.write(queue, is_partial=is_partial, is_one_of_many=is_many) for queue in queues]
    if is_many and not any(shown) and view != "custom":
        print("All queues are empty")
    return 0


def main() -> int:
    return COMMAND.run(show)
