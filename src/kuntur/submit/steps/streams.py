"""Standard input, output and error."""

from __future__ import annotations

import os
from functools import partial

from kuntur.submit import files, values
from kuntur.submit.job import Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.job import Step

_STREAMS = (("input", "In"), ("output", "Out"), ("error", "Err"))


def steps(job: Job) -> list[Step]:
    """A file's name often differs for each job, so it is set apart from what seldom does."""
    parts = (_name, _transfer, _check) if checks_files(job) else (_name, _transfer)
    return [partial(part, command, attribute) for command, attribute in _STREAMS for part in parts]


def _name(command: str, attribute: str, job: Job) -> None:
    name = job.text(command)
    if name and name != os.devnull:
        job.set(attribute, name)
    elif name or not job.has(attribute):
        job.set(attribute, os.devnull)
        job.set(f"#No{attribute}", True)


def _transfer(command: str, attribute: str, job: Job) -> None:
    was_transferred = job.flag(f"Transfer{attribute}", True)
    is_transferred = job.boolean(f"transfer_{command}", was_transferred)
    is_streamed = job.boolean(f"stream_{command}", job.flag(f"Stream{attribute}"))
    if job.flag(f"#No{attribute}") or not is_transferred:
        job.set(f"Transfer{attribute}", False)
        return
    if job.universe == "vm":
        raise job.error(command, f"A virtual machine has no standard {command}.", "Remove the line.")
    job.set(f"Stream{attribute}", is_streamed)
    if not was_transferred:
        job.set(f"Transfer{attribute}", True)


def _check(command: str, attribute: str, job: Job) -> None:
    if job.flag(f"Transfer{attribute}", True):
        check_file(job, command, job.string(attribute), is_written=command != "input")


def checks_files(job: Job) -> bool:
    skip = (job.text("skip_filechecks") or "warn").lower()
    is_skipped = skip != "warn" and job.boolean("skip_filechecks")
    return job.context.check_files and not is_skipped and not job.config.boolean("SUBMIT_SKIP_FILECHECKS")


def check_file(job: Job, command: str, name: str, is_written: bool) -> None:
    if values.url_scheme(name) or "$$(" in name:
        return
    path = job.path(name)
    if not (files.can_write(path) if is_written else os.access(path, os.R_OK)):
        problem = f"Can't open {path} for {'writing' if is_written else 'reading'}."
        remedy = "Mend its name or permissions, or set skip_filechecks = true."
        if (job.text("skip_filechecks") or "").lower() != "warn":
            raise job.error(command, problem, remedy)
        job.advise(command, problem, remedy)
