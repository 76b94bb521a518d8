"""What the condor_ce_* commands share: they are the ordinary ones, under the entry point's config."""

import copy
import os

from kuntur.cli.options import Command

_USUAL_CONFIG = "/etc/condor-ce/condor_config"


def use_entry_point_config() -> None:
    """An entry point may share its machine with a pool, which then has the ordinary config."""
    if config := os.environ.get("CONDOR_CE_CONFIG") or (_USUAL_CONFIG if os.path.exists(_USUAL_CONFIG) else ""):
        os.environ["CONDOR_CONFIG"] = config


def as_entry_point_command(ordinary: Command, name: str, summary: str, example: str) -> Command:
    command = copy.copy(ordinary)
    command.name, command.summary, command.example = name, summary, example
    return command
