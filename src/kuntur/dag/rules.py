"""The choices that the command line and the config make for a run."""

from __future__ import annotations

import msgspec

from kuntur.config import Config
from kuntur.dag.options import Options


class Rules(msgspec.Struct):
    """A limit of 0 is none. The limits may be changed while the DAG runs."""

    max_jobs: int = 0
    max_idle: int = 0
    max_pre: int = 0
    max_post: int = 0
    max_hold: int = 0
    max_job_holds: int = 0
    submit_tries: int = 1
    submit_delay: int = 0
    always_run_post: bool = False
    depth_first: bool = False
    retries_first: bool = False
    removes_on_failure: bool = True


LIMIT_ATTRIBUTES = {
    "DAGMan_MaxJobs": "max_jobs",
    "DAGMan_MaxIdle": "max_idle",
    "DAGMan_MaxPreScripts": "max_pre",
    "DAGMan_MaxPostScripts": "max_post",
    "DAGMan_MaxHoldScripts": "max_hold",
}


def rules_of(options: Options, config: Config) -> Rules:
    def limit(given: int | None, knob: str) -> int:
        return config.integer(knob) if given is None else given

    always_run_post = options.always_run_post
    return Rules(
        max_jobs=limit(options.max_jobs, "DAGMAN_MAX_JOBS_SUBMITTED"),
        max_idle=limit(options.max_idle, "DAGMAN_MAX_JOBS_IDLE"),
        max_pre=limit(options.max_pre, "DAGMAN_MAX_PRE_SCRIPTS"),
        max_post=limit(options.max_post, "DAGMAN_MAX_POST_SCRIPTS"),
        max_hold=limit(options.max_hold, "DAGMAN_MAX_HOLD_SCRIPTS"),
        max_job_holds=config.integer("DAGMAN_MAX_JOB_HOLDS"),
        submit_tries=config.integer("DAGMAN_MAX_SUBMIT_ATTEMPTS"),
        submit_delay=config.integer("DAGMAN_SUBMIT_DELAY"),
        always_run_post=config.boolean("DAGMAN_ALWAYS_RUN_POST") if always_run_post is None else always_run_post,
        depth_first=config.boolean("DAGMAN_SUBMIT_DEPTH_FIRST"),
        retries_first=config.boolean("DAGMAN_RETRY_NODE_FIRST"),
        removes_on_failure=config.boolean("DAGMAN_REMOVE_JOB_LIST_ON_FAILURE"),
    )
