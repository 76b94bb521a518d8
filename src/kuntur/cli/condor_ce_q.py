"""condor_ce_q: condor_q, for an entry point."""

import os

from kuntur.cli import condor_q
from kuntur.cli.entry_point import as_entry_point_command, use_entry_point_config

COMMAND = as_entry_point_command(
    condor_q.COMMAND,
    "condor_ce_q",
    "Show everyone's jobs at an entry point, a line for each. It takes condor_q's options.",
    "condor_ce_q -pool ce.example.org -af:j Owner AuthTokenSubject",
)


def main() -> int:
    use_entry_point_config()
    for knob in ("CONDOR_Q_ONLY_MY_JOBS", "CONDOR_Q_DASH_BATCH_IS_DEFAULT"):
        os.environ.setdefault(f"_CONDOR_{knob}", "false")
    return COMMAND.run(condor_q.show)
