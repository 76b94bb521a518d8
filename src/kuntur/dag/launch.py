"""Prepares a DAG for its run: checks it, and writes the submit file of the job that runs it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from typing import IO

from kuntur.classad import quote
from kuntur.client.session import Session
from kuntur.config import Config
from kuntur.config.text import read_text
from kuntur.dag import rescue
from kuntur.dag.check import Review, Unfit, errors_of
from kuntur.dag.journal import read_journal
from kuntur.dag.model import SUBDAG, Dag
from kuntur.dag.nodejobs import literal
from kuntur.dag.options import Options, config_of, variables_of
from kuntur.dag.reader import read_dag
from kuntur.durable import write_in_parts
from kuntur.errors import InputError, KunturError
from kuntur.submit.argv import join_new
from kuntur.submit.context import Context, this_process
from kuntur.submit.description import Description
from kuntur.submit.statement import queue_arguments

Warn = Callable[[str], None]

_SHOWN_WARNINGS = 20
_COPIED = (
    "CONDOR_CONFIG,_CONDOR_*,PATH,PYTHONPATH,PERL*,PEGASUS_*,TZ,HOME,USER,LANG,LC_ALL,"
    "BEARER_TOKEN,BEARER_TOKEN_FILE,XDG_RUNTIME_DIR,XDG_STATE_HOME"
)
_OWN_FILES = ("condor.sub", "lib.out", "lib.err", "dagman.log")


def lock(options: Options) -> IO[bytes]:
    """Held until it is closed, or its process ends."""
    path = options.lock_file or options.file("lock")
    file = open(path, "ab")  # noqa: SIM115
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise KunturError(f"{options.dags[0]} is running now. Wait for it, or remove it with condor_rm.") from None
    return file


def prepare(options: Options, config: Config, extra: Sequence[str], may_replace: bool, warn: Warn) -> Dag:
    """Raises, and changes nothing, if the DAG cannot run."""
    dag = read_dag(options.dags, options.reading(config))
    if dag.mistakes:
        raise Unfit(errors_of(dag))
    own_config = config_of(dag, options, config)
    start, _ = rescue.start_file(options, own_config)
    if start:
        rescue.apply_start_file(dag, start, own_config)
    review = Review(config)
    review.judge(dag, options)
    if review.errors:
        raise Unfit(review.errors)
    text = submit_text(dag, options, own_config, extra)
    _clear_the_way(options, may_replace or bool(start))
    write_in_parts(options.file("condor.sub"), [text])
    for warning in review.warnings[:_SHOWN_WARNINGS]:
        warn(str(warning))
    if len(review.warnings) > _SHOWN_WARNINGS:
        warn(f"There are {len(review.warnings) - _SHOWN_WARNINGS:,} more. 'kuntur check' lists them.")
    return dag


def submit(options: Options, config: Config, session: Session, warn: Warn) -> int:
    """Queue the job that `prepare` described, and return its cluster."""
    context = Context(config.for_subsystem("SUBMIT"), *this_process(), session.new_cluster)
    try:
        description = Description.from_file(options.file("condor.sub"))
        counts, warnings = session.submit((plan.cluster, plan.ad, plan.procs) for plan in description.clusters(context))
    except KunturError as error:
        # Left behind, the file would make the next try look like a second run.
        os.remove(options.file("condor.sub"))
        if isinstance(error, InputError) and error.finding.file == options.file("condor.sub"):
            raise KunturError(f"In the DAG's own job: {error.finding.problem} {error.finding.remedy}") from None
        raise
    for warning in (*description.findings, *warnings):
        warn(str(warning))
    return next(iter(counts))


def prepare_subdag(options: Options, config: Config) -> Dag:
    """Safe to repeat while the sub-DAG runs."""
    dag = read_dag(options.dags, options.reading(config))
    if errors := errors_of(dag):
        raise Unfit(errors)
    write_in_parts(options.file("condor.sub"), [submit_text(dag, options, config_of(dag, options, config), [])])
    return dag


def prepare_subdags(dag: Dag, options: Options, config: Config, outer: frozenset[str] = frozenset()) -> None:
    for node in dag.nodes:
        if node.kind == SUBDAG and (path := os.path.realpath(os.path.join(node.folder, node.source))) not in outer:
            inner = options.for_subdag(node.source, (options.priority or 0) + node.priority, is_retry=False)
            with contextlib.chdir(node.folder or "."):
                prepare_subdags(prepare_subdag(inner, config), inner, config, outer | {path})


def _clear_the_way(options: Options, may_replace: bool) -> None:
    if os.path.exists(options.lock_file or options.file("lock")):
        lock(options).close()
    there = [path for path in map(options.file, _OWN_FILES) if os.path.exists(path)]
    if options.is_forced:
        for path in there:
            os.remove(path)
    elif there and not (may_replace or options.recovers or read_journal(options.file("journal")).is_unfinished):
        raise KunturError(
            f'"{there[0]}" already exists, so this DAG has been submitted before. '
            "Give -force to run it all again, or -update_submit to replace only its submit file."
        )
    rescue.set_aside_later_rescues(options)
    with contextlib.suppress(FileNotFoundError):
        os.remove(options.file("halt"))


def submit_text(dag: Dag, options: Options, config: Config, extra: Sequence[str]) -> str:
    commands = {
        "universe": "scheduler",
        "executable": literal(options.program or _program()),
        "arguments": _in_quotes(options.arguments()),
        "getenv": _getenv(dag, options, config),
        "environment": _in_quotes([f"{name}={value}" for name, value in variables_of(dag, options).items()]),
        "output": literal(options.file("lib.out")),
        "error": literal(options.file("lib.err")),
        "log": literal(options.file("dagman.log")),
        "notification": options.notification,
        "remove_kill_sig": "SIGUSR1",
        "on_exit_remove": config.string("DAGMAN_ON_EXIT_REMOVE"),
        "My.OtherJobRemoveRequirements": quote("DAGManJobId =?= $(cluster)"),
    }
    lines = [f"{name} = {value}" for name, value in commands.items() if value]
    lines += [f"My.{attribute}" for attribute in dag.attributes]
    if any("\n" in line or "\r" in line for line in lines):
        raise KunturError("A file name or an option has a line break in it. Remove that.")
    if any(queue_arguments(line.strip()) is not None for text in extra for line in text.splitlines()):
        raise KunturError("What is added to the DAG's submit file cannot have a queue statement. Remove it.")
    return "\n".join(["# The job that runs a DAG. condor_submit_dag writes this file.", *lines, *extra, "queue\n"])


def inserted_lines(path: str, config: Config) -> list[str]:
    path = path or config.path("DAGMAN_INSERT_SUB_FILE")
    return read_text(path).splitlines() if path else []


def _program() -> str:
    """The condor_dagman of this installation."""
    folders = [os.path.dirname(os.path.realpath(sys.argv[0])), os.path.dirname(sys.executable), *os.get_exec_path()]
    if path := shutil.which("condor_dagman", path=os.pathsep.join(folders)):
        return os.path.abspath(path)
    raise KunturError("condor_dagman is not beside this command, nor on PATH. Name it with -dagman.")


def _in_quotes(words: list[str]) -> str:
    return '"' + literal(join_new(words)).replace('"', '""') + '"' if words else ""


def _getenv(dag: Dag, options: Options, config: Config) -> str:
    more = [*config.words("DAGMAN_MANAGER_JOB_APPEND_GETENV"), *dag.copied_variables, *options.copied_variables]
    names = " ".join(more).replace(",", " ").split()
    return "true" if options.imports_environment or "true" in map(str.lower, names) else ",".join([_COPIED, *names])
