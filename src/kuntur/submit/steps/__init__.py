"""The steps that turn commands into attributes, in order. Each is a function of a Job."""

from __future__ import annotations

from functools import partial

from kuntur.errors import InputError
from kuntur.submit.steps import (
    credentials,
    custom,
    defaults,
    environment,
    plain,
    policy,
    program,
    requirements,
    resources,
    streams,
    transfer,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.job import Job, Step


def steps_for(job: Job) -> list[Step]:
    """Steps are small, so that a command which differs for each job costs each job little."""
    after_program, after_transfer = _steps_of_other_universes(job)
    steps: list[Step] = [
        defaults.fresh_ad,
        program.initial_folder,
        program.executable,
        program.arguments,
        *plain.steps(job, job.universe),
        *after_program,
        program.nodes,
        environment.environment,
        policy.status,
        *streams.steps(job),
        credentials.proxy,
        credentials.bearer_token,
        credentials.oauth_services,
        policy.notification,
        policy.rank,
        policy.exit_policy,
        resources.cpus,
        resources.gpus,
        resources.disk,
        resources.memory,
        *(partial(resources.own_resource, name) for name in resources.own_resources(job)),
        policy.concurrency_limits,
        policy.accounting,
        *plain.steps(job, ""),
        policy.deferral,
        program.sizes,
        transfer.mode,
        *after_transfer,
        transfer.inputs,
        transfer.outputs,
        transfer.remaps,
        *([transfer.check_files] if streams.checks_files(job) else []),
        defaults.remaining,
        *custom.steps(job),
        resources.gpu_constraint,
        transfer.url_schemes,
        requirements.requirements,
    ]
    return [partial(_going_on, step) for step in steps] if job.context.only_judges else steps


def _going_on(step: Step, job: Job) -> None:
    """A check reports all of a file's mistakes, where a submission stops at the first."""
    try:
        step(job)
    except InputError as error:
        job.findings.keep(error.finding)


def _steps_of_other_universes(job: Job) -> tuple[list[Step], list[Step]]:
    """Most submissions need none of these, and are spared the import."""
    is_special = job.universe in ("grid", "vm", "java") or job.container
    if not (is_special or job.text("tool_daemon_cmd") or job.text("on_evict_checks")):
        return [], []
    from kuntur.submit.steps import foreign

    return foreign.steps(job)
