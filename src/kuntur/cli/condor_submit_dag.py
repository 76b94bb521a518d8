"""condor_submit_dag: check a DAG, and queue the job that runs it."""

from __future__ import annotations

import gc
import sys

import kuntur.cli.lean_msgspec  # noqa: F401
from kuntur.classad import quote
from kuntur.cli.dag_flags import RUN_OPTIONS, in_lower_case, run_options
from kuntur.cli.options import Arguments, Command, Option
from kuntur.cli.terminal import warn
from kuntur.client.connection import connect
from kuntur.client.session import Session
from kuntur.config import load_config
from kuntur.dag import launch, rescue
from kuntur.dag.nodejobs import literal
from kuntur.dag.options import Options, config_of
from kuntur.version import print_version

COMMAND = Command(
    "condor_submit_dag",
    "Check a DAG, and queue the job that runs it. Several files run as one DAG.",
    "[options] DAG_FILE...",
    [
        Option("no_s|ubmit", "Write the submit file of the DAG's job, and queue nothing"),
        Option("ap|pend a", "Add a line to that submit file", "LINE"),
        Option("insert_s|ub_file", "Add the lines of a file to it", "FILE"),
        Option("up|date_submit", "Replace that submit file if it exists"),
        Option("do_|recurse", "Write the submit files of sub-DAGs now"),
        Option("no_r|ecurse", "Write each as its sub-DAG starts; the default"),
        Option("b|atch-name batch_name", "Name the batch", "NAME"),
        Option("batch-i|d", "Give the batch an id", "ID"),
        *RUN_OPTIONS,
        Option("de|bug", "No effect: the .dagman.out file has one level of detail", "LEVEL"),
        Option("sub|mitmethod", "No effect: nodes are submitted without condor_submit", "0|1"),
        Option("vers|ion", "Print the version"),
    ],
    "condor_submit_dag -maxjobs 50 diamond.dag",
    refused="r|emote sch|edd-address-file schedd-d|aemon-ad-file du|mprescue",
    ineffective="all|owversionmismatch va|lgrind v|erbose",
)
_RULE = "-" * 71


def main() -> int:
    return COMMAND.run(_action, in_lower_case(sys.argv[1:]))


def _action(arguments: Arguments) -> int:
    if "version" in arguments:
        return print_version()
    for given in arguments.every("debug", "submitmethod"):
        warn(f"-{given.name} has no effect in Kuntur.")
    # A large DAG is millions of objects, and none is garbage. They are not worth sweeping at exit either.
    gc.disable()
    options, config = run_options(arguments, arguments.words), load_config("DAGMAN")
    dag = launch.prepare(options, config, _extra(arguments), "update_submit" in arguments, warn)
    if number := rescue.start_file(options, config_of(dag, options, config))[1]:
        print(f"Running rescue DAG {number}")
    if "do_recurse" in arguments:
        launch.prepare_subdags(dag, options, config)
    _print_files(options)
    if "no_submit" in arguments:
        print("-no_submit given, not submitting DAG to HTCondor. You can do this with:")
        print(f'"condor_submit {options.file("condor.sub")}"')
    else:
        cluster = launch.submit(options, config, Session(connect(config)), warn)
        print(f"Submitting job(s).\n1 job(s) submitted to cluster {cluster}.")
    print(_RULE)
    gc.freeze()
    return 0


def _extra(arguments: Arguments) -> list[str]:
    lines = []
    for flag, attribute in (("batch-name", "JobBatchName"), ("batch-id", "JobBatchId")):
        if (name := arguments.value(flag)) is not None:
            lines.append(f"My.{attribute} = {literal(quote(name.strip(chr(34))))}")
    lines += launch.inserted_lines(arguments.value("insert_sub_file") or "", load_config("DAGMAN"))
    return lines + arguments.values("append")


def _print_files(options: Options) -> None:
    files = {
        "File for submitting this DAG to HTCondor": options.file("condor.sub"),
        "Log of DAGMan debugging messages": options.out_file,
        "Log of HTCondor library output": options.file("lib.out"),
        "Log of HTCondor library error messages": options.file("lib.err"),
        "Log of the life of condor_dagman itself": options.file("dagman.log"),
    }
    print("", _RULE, *(f"{label:<51}: {path}" for label, path in files.items()), "", sep="\n")
