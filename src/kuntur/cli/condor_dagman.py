"""condor_dagman: the job that runs a DAG."""

import sys

import kuntur.cli.lean_msgspec  # noqa: F401
from kuntur.cli.dag_flags import RUN_OPTIONS, in_lower_case, run_options
from kuntur.cli.options import Arguments, Command, Option
from kuntur.dag.start import run_dag

COMMAND = Command(
    "condor_dagman",
    "Run a DAG to its end. condor_submit_dag queues this command as a job.",
    "-Dag FILE [options]",
    [
        Option("dag", "A DAG file; give it once for each", "FILE"),
        Option("f t allowv|ersionmismatch v|erbose update_submit", "Accepted from HTCondor's submit files; no effect"),
        Option("l p csdversion de|bug submitmethod batch-n|ame", "Likewise", "VALUE"),
        *RUN_OPTIONS,
    ],
    "condor_dagman -Dag diamond.dag",
    refused="dump|rescue",
    ineffective="wait|fordebug no_r|ecurse do_r|ecurse",
)


def main() -> int:
    return COMMAND.run(_action, in_lower_case(sys.argv[1:]))


def _action(arguments: Arguments) -> int:
    return run_dag(run_options(arguments, arguments.values("dag") + arguments.words))
