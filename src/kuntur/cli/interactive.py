"""condor_submit -interactive: a job that only holds a slot, until its owner arrives over ssh."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator

from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.submit.argv import join_new
from kuntur.submit.context import ClusterPlan
from kuntur.submit.description import Description

_SHELL = "/bin/sh"
NO_PROGRAM = f"executable = {_SHELL}"
"""Read before the submit file, which then needs none."""
# A session ends this with SIGTERM. If none comes, the slot is given back after three minutes.
_WAITING = ["-c", 'trap "exit 0" TERM; sleep 180 & wait']
_DEFAULTS = {"environment": '"TMOUT=7200"', "priority": "1000", "request_memory": "512 MB"}


def describe(config: Config, before: list[str], after: list[str]) -> Description:
    """For a command line that names no file."""
    if site := config.get("INTERACTIVE_SUBMIT_FILE"):
        return Description.from_file(site, before=before, after=after)
    defaults = [f"{name} = {value}" for name, value in _DEFAULTS.items()]
    return Description.from_text("", "the command line", before=defaults + before, after=after, queue="")


def waiting(plans: Iterable[ClusterPlan]) -> Iterator[ClusterPlan]:
    """Only the first job, which waits in place of running its program. That still arrives with its input."""
    for plan in plans:
        for proc in plan.procs:
            yield ClusterPlan(plan.cluster, _waiting(plan.ad | proc), [{}])
            return


def _waiting(ad: WireAd) -> WireAd:
    program = ad.get("Cmd")
    if program != _SHELL and ad.get("TransferExecutable", True):
        ad["OrigCmd"] = str(program)
        if ad.get("ShouldTransferFiles") != "NO":
            ad["TransferInput"] = ",".join(str(name) for name in (ad.get("TransferInput"), program) if name)
    ad.pop("Args", None)
    ad.setdefault("JobDescription", "interactive job")
    return ad | {"Cmd": _SHELL, "Arguments": join_new(_WAITING), "TransferExecutable": False, "InteractiveJob": True}


def attach(cluster: int) -> int:
    from kuntur.cli import condor_ssh_to_job

    sys.stdout.flush()
    x11 = ["-X"] if os.environ.get("DISPLAY") else []
    return condor_ssh_to_job.main(["-auto-retry", "-remove-on-interrupt", *x11, f"{cluster}.0"])
