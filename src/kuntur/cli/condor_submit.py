"""condor_submit: queue the jobs of submit files."""

from __future__ import annotations

import sys
from itertools import count

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.config import Config, load_config
from kuntur.config.text import read_input
from kuntur.errors import KunturError
from kuntur.submit.context import ClusterPlan, Context, this_process
from kuntur.submit.description import Description
from kuntur.submit.statement import queue_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from kuntur.classad.wire import WireAd

COMMAND = Command(
    "condor_submit",
    "Queue the jobs that a submit file describes. With no file, or -, read standard input.",
    "[options] [name=value...] [FILE]",
    [
        Option("v|erbose", "Print each job's ad"),
        Option("ter|se", "Print only the first and last job id of each cluster"),
        Option("a|ppend", "Add a line before each queue statement", "LINE"),
        Option("q|ueue it|erate", "The queue statement, for a file that has none", "WORDS..."),
        Option("i|nteractive", "Open a shell in a slot, in place of running the program"),
        Option("table", "Queue a job for each row of a CSV file with a header", "FILE"),
        Option("b|atch-name", "Name the batch", "NAME"),
        Option("batch-i|d", "Give the batch an id", "ID"),
        Option("fi|le", "The submit file", "FILE"),
        Option("dry|-run", "Write the ads to FILE (- for here) and queue nothing; :full,cluster=N", "FILE", True),
        Option("du|mp", "As -dry-run, and the executable need not exist", "FILE"),
        Option("dis|able", "Do not check that inputs and outputs can be opened"),
        Option("allow-cr|lf-script", "Accept a script with CRLF line endings"),
        Option("max|jobs", "Queue nothing if there are more jobs than this", "N"),
        Option("fa|ctory g|enerator", "Give the cluster a factory, even without max_idle or max_materialize"),
        Option("sin|gle-cluster", "Queue nothing if the jobs need more than one cluster"),
        Option("u|nused", "Switch the advice on unused lines off, or on"),
        Option("n|ame", "The access point whose queue takes the jobs", "NAME"),
        Option("po|ol", "The pool's manager", "HOST"),
        Option("s|pool", "Copy the inputs to the access point, which keeps the outputs"),
        Option("r|emote", "As -name with -spool", "NAME"),
        Option("cap|abilities", "Describe the site's own commands and templates", modifiers=True),
    ],
    "condor_submit -batch-name fit -append 'request_memory = 2 GB' fit.sub",
    refused="ad|dress digest",
    ineffective="de|bug force-m|pi-universe",
)


def main() -> int:
    return COMMAND.run(_action)


def _action(arguments: Arguments) -> int:
    config = _config(arguments)
    if "capabilities" in arguments:
        for knob in ("EXTENDED_SUBMIT_COMMANDS", "SUBMIT_TEMPLATE_NAMES"):
            print(f"{knob} = {config.string(knob)}")
        return 0
    description = _description(arguments, config)
    try:
        is_trial = "dry-run" in arguments or "dump" in arguments
        counts = (_try_out if is_trial else _submit)(arguments, config, description)
    finally:
        for finding in description.findings:
            _warn(str(finding))
    if not counts:
        _warn("The queue statements have no items, so no jobs were queued.")
    elif "interactive" in arguments and not is_trial:
        from kuntur.cli.interactive import attach

        return attach(next(iter(counts)))
    return 0


def _warn(text: str) -> None:
    print(f"WARNING: {text}", file=sys.stderr)


def _config(arguments: Arguments) -> Config:
    config = load_config("SUBMIT")
    changes = {}
    if "disable" in arguments:
        changes["SUBMIT_SKIP_FILECHECKS"] = "true"
    if len(arguments.every("unused")) % 2:
        changes["WARN_ON_UNUSED_SUBMIT_FILE_MACROS"] = str(not config.boolean("WARN_ON_UNUSED_SUBMIT_FILE_MACROS"))
    return config.with_values(changes) if changes else config


def _files(arguments: Arguments) -> list[str]:
    return arguments.values("file") + [word for word in arguments.words if "=" not in word]


def _description(arguments: Arguments, config: Config) -> Description:
    before = [word for word in arguments.words if "=" in word]
    if "factory" in arguments:
        before.insert(0, f"max_materialize = {2**31 - 1}")
    after, queue = _appended(arguments)
    files = _files(arguments)
    if "interactive" in arguments:
        from kuntur.cli import interactive

        if arguments.every("spool", "remote", "pool"):
            raise UsageError("-interactive works only on an access point, without -spool, -remote and -pool.")
        before.insert(0, interactive.NO_PROGRAM)
        if not files:
            return interactive.describe(config, before, after)
    if not files and queue is not None and (before or after):
        return Description.from_text("", "the command line", before=before, after=after, queue=queue)
    if not files and ("dry-run" in arguments or "dump" in arguments):
        raise UsageError("Name both the file for the ads and the submit file, or - for standard input.")
    if len(files) > 1:
        _warn(f"Only the last file, {files[-1]}, is submitted.")
    if files and files[-1] != "-":
        return Description.from_file(files[-1], before=before, after=after, queue=queue)
    text = read_input("-")
    return Description.from_text(text, "standard input", before=before, after=after, queue=queue)


def _appended(arguments: Arguments) -> tuple[list[str], str | None]:
    """The lines that flags add, and the queue statement among them."""
    lines = arguments.values("append")
    lines += [" ".join(["queue", *given.values]) for given in arguments.every("queue")]
    lines += [f"queue from table {given.values[0]}" for given in arguments.every("table")]
    for flag, attribute in (("batch-name", "JobBatchName"), ("batch-id", "JobBatchId")):
        if (name := arguments.value(flag)) is not None:
            from kuntur.classad import quote

            lines.append(f"MY.{attribute} = {name if name.startswith(chr(34)) else quote(name)}")
    queues = [rest for rest in map(queue_arguments, lines) if rest is not None]
    if len(queues) > 1:
        raise UsageError("Give only one queue statement on the command line.")
    return [line for line in lines if queue_arguments(line) is None], queues[0] if queues else None


def _plans(
    arguments: Arguments, config: Config, description: Description, next_cluster: Callable[[], int]
) -> Iterator[ClusterPlan]:
    context = Context(
        config,
        *this_process(),
        next_cluster,
        check_files="dump" not in arguments,
        dry_run="dry-run" in arguments or "dump" in arguments,
        allow_crlf_script="allow-crlf-script" in arguments,
    )
    most_in_all, most_in_one = arguments.integer("maxjobs") or 0, config.integer("SUBMIT_MAX_PROCS_IN_CLUSTER")
    numbers = count(1)
    plans = description.clusters(context)
    if "interactive" in arguments:
        from kuntur.cli.interactive import waiting

        plans = waiting(plans)
    for earlier, plan in enumerate(plans):
        if earlier and "single-cluster" in arguments:
            raise KunturError("The jobs need more than one cluster, and -single-cluster was given.")
        if most_in_all > 0:
            plan.procs = _at_most(plan.procs, numbers, most_in_all, "-maxjobs")
        if most_in_one > 0:
            plan.procs = _at_most(plan.procs, count(1), most_in_one, "SUBMIT_MAX_PROCS_IN_CLUSTER")
        yield plan


def _at_most(procs: Iterable[WireAd], numbers: Iterator[int], most: int, rule: str) -> Iterator[WireAd]:
    for proc in procs:
        if next(numbers) > most:
            raise KunturError(f"There are more jobs than the {most} that {rule} allows, so none was queued.")
        yield proc


def _submit(arguments: Arguments, config: Config, description: Description) -> dict[int, int]:
    from kuntur.client.connection import connect
    from kuntur.client.session import Session

    name = arguments.value("name") or arguments.value("remote")
    session = Session(connect(config, arguments.value("pool"), name))
    plans: Iterable[ClusterPlan] = _plans(arguments, config, description, lambda: session.new_cluster(name or ""))
    if is_verbose := _is_verbose(arguments):
        plans = [ClusterPlan(plan.cluster, plan.ad, list(plan.procs)) for plan in plans]
    clusters = ((plan.cluster, _unowned(plan.ad) if "pool" in arguments else plan.ad, plan.procs) for plan in plans)
    if arguments.every("spool", "remote"):
        from kuntur.cli.spooling import submit_spooled

        counts, warnings = submit_spooled(session, clusters)
    else:
        counts, warnings = session.submit(clusters)
    for warning in warnings:
        _warn(warning)
    if is_verbose:
        from kuntur.submit.listing import verbose_listing

        sys.stdout.writelines(verbose_listing(plans))
    else:
        _summarise(arguments, counts, "Submitting job(s)", "submitted")
    return counts


def _unowned(ad: WireAd) -> WireAd:
    """Another pool may know the user by another name, and fills that in."""
    return ad | {"Owner": ("undefined",)} if ad.get("Owner") == this_process()[0] else ad


def _is_verbose(arguments: Arguments) -> bool:
    style = arguments.last("verbose", "terse")
    return style == "verbose" if style else _files(arguments)[-1:] == ["-"]


def _summarise(arguments: Arguments, counts: dict[int, int], opening: str | None, verb: str) -> None:
    if "terse" in arguments:
        sys.stdout.writelines(f"{cluster}.0 - {cluster}.{jobs - 1}\n" for cluster, jobs in counts.items())
        return
    print("" if opening is None else opening + "." * sum(counts.values()))
    sys.stdout.writelines(f"{jobs} job(s) {verb} to cluster {cluster}.\n" for cluster, jobs in counts.items())


def _try_out(arguments: Arguments, config: Config, description: Description) -> dict[int, int]:
    from kuntur.submit import listing

    flag = arguments.every("dry-run", "dump")[-1]
    is_full, first_cluster = _trial_options(flag.modifiers)
    plans = _plans(arguments, config, description, count(first_cluster).__next__)
    built = [ClusterPlan(plan.cluster, plan.ad, list(plan.procs)) for plan in plans]
    counts = {plan.cluster: sum(1 for _ in plan.procs) for plan in built}
    opening, verb = ("Dry-Run job(s)", "dry-run") if flag.name == "dry-run" else ("Storing job ClassAd(s)", "submitted")
    if flag.values[0] != "-":
        with open(flag.values[0], "w", encoding="utf-8") as file:
            file.writelines(listing.whole_ads(built) if is_full else listing.differences(built))
        _summarise(arguments, counts, opening, verb)
    elif is_full:
        _summarise(arguments, counts, opening, verb)
        sys.stdout.writelines(("\n", *listing.whole_ads(built)))
    elif flag.name == "dump":
        sys.stdout.writelines(listing.differences(built))
    else:
        progress = "" if "terse" in arguments else "."
        print(opening * len(progress), end="")
        sys.stdout.writelines(listing.differences(built, progress))
        _summarise(arguments, counts, None, verb)
    return counts


def _trial_options(modifiers: str) -> tuple[bool, int]:
    is_full, first_cluster = False, 1
    for option in filter(None, modifiers.split(",")):
        name, _, number = option.partition("=")
        if name == "full":
            is_full = True
        elif name == "cluster" and number.isdecimal():
            first_cluster = max(int(number), 1)
        else:
            _warn(f"-dry-run:{option} has no effect.")
    return is_full, first_cluster
