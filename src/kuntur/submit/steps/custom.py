"""`+Name = value` and `MY.Name = value`, which have the last word on an attribute."""

from __future__ import annotations

from functools import partial

from kuntur.submit import values
from kuntur.submit.job import Job
from kuntur.submit.steps.defaults import site_attributes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.job import Step

PREFIX = "my."
_ASSIGNED_BY_THE_QUEUE = ("my.clusterid", "my.procid")


def steps(job: Job) -> list[Step]:
    names = [name for name in job.macros.names() if name.startswith(PREFIX) and name not in _ASSIGNED_BY_THE_QUEUE]
    return [_of_site, *(partial(_assign, name, _attribute(job, name)) for name in names), _job_set]


def _attribute(job: Job, name: str) -> str:
    attribute = job.written(name)[len(PREFIX) :]
    if not (attribute.isascii() and attribute.replace(".", "_").isidentifier()):
        problem = f"{values.excerpt(attribute)!r} cannot name an attribute."
        raise job.error(name, problem, "Use letters, digits and underscores, with a letter first.")
    return attribute


def _assign(name: str, attribute: str, job: Job) -> None:
    job.set_expression(attribute, job.text(name) or "undefined", name)


def _of_site(job: Job) -> None:
    """The site's attributes that override commands. The rest of SUBMIT_ATTRS are only defaults."""
    for name in site_attributes(job):
        if name.lower().startswith(("+", PREFIX)):
            attribute = name[1:] if name[0] == "+" else name[len(PREFIX) :]
            job.set_from_knob(attribute, attribute)


def _job_set(job: Job) -> None:
    if name := job.text("jobset.name"):
        job.set_default("JobSetName", values.unquoted(name))
