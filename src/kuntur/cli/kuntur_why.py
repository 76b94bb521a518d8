"""Say why a job waits, why it runs where it does or what befell it, or why a machine stands empty."""

import sys

import msgspec

from kuntur.cli.explaining import told
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.selecting import POOL, job_id, open_session
from kuntur.config import load_config
from kuntur.protocol.sharing import ExplainJob, ExplainMachine

COMMAND = Command(
    "kuntur why",
    "Say why a job waits, runs where it does or ended, or why a machine stands empty.",
    "[OPTIONS] CLUSTER.PROC | CLUSTER | MACHINE | SLOT",
    [Option("j|son", "Print the answer, and the facts behind it, as JSON"), POOL],
    "kuntur why 12.0",
)


def _why(arguments: Arguments) -> int:
    if len(arguments.words) != 1:
        raise UsageError("Name one job, as in 'kuntur why 12.0', or one machine.")
    session, job = open_session(load_config(), arguments), job_id(arguments.words[0])
    explanation = session.call(ExplainJob(*job) if job else ExplainMachine(arguments.words[0]))
    if "json" in arguments:
        whole = msgspec.structs.asdict(explanation)
        whole["subject"] = explanation.subject.removeprefix("Job ")
        whole["timeline"] = [{"at": at, "event": text} for at, text in explanation.timeline]
        print(msgspec.json.format(msgspec.json.encode(whole)).decode())
    else:
        sys.stdout.writelines(told(explanation))
    return 0


def main() -> int:
    return COMMAND.run(_why)
