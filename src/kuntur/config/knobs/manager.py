"""Knobs of the queue and of the manager's store."""

from kuntur.config.knob import Knob

_NO_LIMIT = "2147483647"


def _periodic(action: str, effect: str) -> tuple[Knob, ...]:
    knob = f"SYSTEM_PERIODIC_{action}"
    return (
        Knob(knob, "expression", None, f"A job for which this is true is {effect}."),
        Knob(f"{knob}_NAMES", "list", None, f"Names of further rules like {knob}, tried in order before it."),
        Knob(f"{knob}_REASON", "expression", None, f"The reason that a job gets when {knob} fires."),
        Knob(f"{knob}_SUBCODE", "expression", None, f"The subcode that a job gets when {knob} fires."),
        Knob(f"{knob}_<NAME>", "expression", None, f"One rule named in {knob}_NAMES."),
        Knob(f"{knob}_<NAME>_REASON", "expression", None, "The reason that a job gets when that rule fires."),
        Knob(f"{knob}_<NAME>_SUBCODE", "expression", None, "The subcode that a job gets when that rule fires."),
    )


KNOBS = (
    *_periodic("HOLD", "held"),
    *_periodic("RELEASE", "released, unless a person held it"),
    *_periodic("REMOVE", "removed"),
    *_periodic("VACATE", "evicted and queued again"),
    Knob(
        "SYSTEM_MAX_RELEASES", "integer", "-1", "Policy no longer releases a job held this many times; -1 is no limit."
    ),
    Knob("PERIODIC_EXPR_INTERVAL", "number", "1", "Least seconds between two looks at a policy that reads the clock."),
    Knob("JOB_TRANSFORM_NAMES", "list", None, "The transforms to apply to each submitted job, in order."),
    Knob("JOB_TRANSFORM_<NAME>", "string", None, "The statements of one transform."),
    Knob("SUBMIT_REQUIREMENT_NAMES", "list", None, "The conditions that each job must meet, when submitted or edited."),
    Knob("SUBMIT_REQUIREMENT_<NAME>", "expression", None, "One such condition."),
    Knob("SUBMIT_REQUIREMENT_<NAME>_REASON", "expression", None, "What the user is told when a job fails it."),
    Knob("SUBMIT_REQUIREMENT_<NAME>_IS_WARNING", "boolean", "false", "Queue a job that fails it, with a warning."),
    Knob("IMMUTABLE_JOB_ATTRS", "list", None, "Job attributes that nobody can edit."),
    Knob("PROTECTED_JOB_ATTRS", "list", None, "Job attributes that only administrators can edit."),
    Knob("SECURE_JOB_ATTRS", "list", None, "Job attributes that only a transform can set."),
    Knob("QUEUE_SUPER_USERS", "list", "root, condor", "Users who may act on anyone's jobs, besides administrators."),
    Knob("QUEUE_ALL_USERS_TRUSTED", "boolean", "false", "Let every user hold, release and remove anyone's jobs."),
    Knob("MAX_JOBS_PER_SUBMISSION", "integer", "5000000", "Most jobs in one cluster."),
    Knob("MAX_JOBS_PER_OWNER", "integer", "5000000", "Most jobs that one user may have queued at one access point."),
    Knob("MAX_JOBS_SUBMITTED", "integer", _NO_LIMIT, "Most jobs queued at one access point."),
    Knob("MAX_JOBS_RUNNING", "integer", _NO_LIMIT, "Most slots that one access point's jobs hold at once."),
    Knob("START_LOCAL_UNIVERSE", "expression", "TotalLocalJobsRunning < 200", "When a local universe job may start."),
    Knob(
        "START_SCHEDULER_UNIVERSE",
        "expression",
        "TotalSchedulerJobsRunning < 500",
        "When a scheduler universe job may start.",
    ),
    Knob(
        "SYSTEM_JOB_MACHINE_ATTRS", "list", "Cpus,SlotWeight", "Slot attributes that each job keeps as MachineAttrX0."
    ),
    Knob("SYSTEM_JOB_MACHINE_ATTRS_HISTORY_LENGTH", "integer", "1", "For how many runs a job keeps them."),
    Knob("CLASSAD_USER_MAP_NAMES", "list", None, "The maps that userMap() can read, in the manager's config."),
    Knob("SCHEDD_CLASSAD_USER_MAP_NAMES", "list", None, "More such maps."),
    Knob("NEGOTIATOR_CLASSAD_USER_MAP_NAMES", "list", None, "More such maps."),
    Knob("CLASSAD_USER_MAPFILE_<NAME>", "path", None, "The file with one map, readable by the manager's account."),
    Knob("CLASSAD_USER_MAPDATA_<NAME>", "string", None, "The lines of one map, in place of a file."),
    Knob("HISTORY_RETENTION_DAYS", "number", "400", "Days that a job stays in the history after it leaves the queue."),
    Knob("BLACK_HOLE_FAILURES", "integer", "5", "Quick failures in a row that close a machine; 0 never closes one."),
    Knob("BLACK_HOLE_SECONDS", "number", "10", "A failure is quick if the job ends sooner than this."),
    Knob("BLACK_HOLE_CLOSED_SECONDS", "number", "1800", "How long such a machine stays closed."),
    Knob("STORE_URL", "string", None, "A postgresql:// URL, to keep the queue there and not in SQLite under SPOOL."),
    Knob("STORE_RESERVED_MB", "integer", "16", "With less free on the store's disk, submissions are refused."),
)
