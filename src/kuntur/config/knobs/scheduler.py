"""Fair share, groups, limits, placement, preemption and reservations."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob("PRIORITY_HALFLIFE", "number", "86400", "Seconds in which a real priority moves halfway to present usage."),
    Knob("DEFAULT_PRIO_FACTOR", "number", "1000", "The priority factor of a user who has no other."),
    Knob("NICE_USER_PRIO_FACTOR", "number", "1e10", "The priority factor of nice_user jobs."),
    Knob("REMOTE_PRIO_FACTOR", "number", "1e7", "The priority factor of users outside ACCOUNTANT_LOCAL_DOMAIN."),
    Knob("ACCOUNTANT_LOCAL_DOMAIN", "string", None, "The domain of local users. If unset, every user is local."),
    Knob("NEGOTIATOR_USE_SLOT_WEIGHTS", "boolean", "true", "Count usage by SlotWeight. If false, each job counts 1."),
    Knob("NEGOTIATOR_SLOT_CONSTRAINT", "expression", None, "Only the slots for which this is true are given jobs."),
    Knob(
        "NEGOTIATOR_PRE_JOB_RANK",
        "expression",
        "(10000000 * My.Rank) + (1000000 * (RemoteOwner =?= UNDEFINED))",
        "Orders the slots that fit a job, ahead of the job's Rank. Higher is better.",
    ),
    Knob(
        "NEGOTIATOR_POST_JOB_RANK",
        "expression",
        "(RemoteOwner =?= UNDEFINED) * (ifThenElse(isUndefined(KFlops), 1000, KFlops) - SlotID)",
        "Orders the slots that tie on the pre-rank and the job's Rank. Higher is better.",
    ),
    Knob("STANDBY_JOBS", "integer", "64", "The most jobs that wait at a worker behind each short job; 0 for none."),
    Knob("PARALLEL_PACKING", "boolean", "true", "Put the nodes of a parallel job on the fewest machines."),
    Knob("NEGOTIATOR_CONSIDER_PREEMPTION", "boolean", "true", "If false, no job is evicted for another."),
    Knob(
        "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION",
        "boolean",
        "false",
        "Choose a job for eviction, and wait for its slot, while it still has retirement time.",
    ),
    Knob("PREEMPTION_REQUIREMENTS", "expression", "False", "When a job may be evicted for a user of better priority."),
    Knob(
        "PREEMPTION_RANK",
        "expression",
        "(RemoteUserPrio * 1000000) - ifThenElse(isUndefined(TotalJobRuntime), 0, TotalJobRuntime)",
        "Orders the jobs that may be evicted. The highest goes first.",
    ),
    Knob(
        "RESERVATION_DELAY",
        "number",
        "10",
        "Seconds for which a wide or parallel job may be overtaken before it gets a reservation; -1 for never.",
    ),
    Knob(
        "JOB_DECLARED_DURATION",
        "expression",
        "AllowedJobDuration ?: AllowedExecuteDuration",
        "The seconds that a job says it will take at most, for backfill.",
    ),
    Knob("DEFRAG_REQUIREMENTS", "expression", None, "Only slots for which this is true are reserved for wide jobs."),
    Knob("DEFRAG_RANK", "expression", None, "Orders the slots that could be reserved for a wide job, highest first."),
    Knob("DEFRAG_WHOLE_MACHINE_EXPR", "expression", "Cpus == TotalSlotCpus", "Whether a slot counts as whole."),
    Knob(
        "DEFRAG_MAX_WHOLE_MACHINES", "integer", "-1", "Reserve none while this many slots are whole; -1 for no limit."
    ),
    Knob("DEFRAG_MAX_CONCURRENT_DRAINING", "integer", "-1", "Most slots reserved for wide jobs at once; -1 for any."),
    Knob("DEFRAG_DRAINING_MACHINES_PER_HOUR", "number", None, "Most reservations for wide jobs in an hour."),
    Knob("<NAME>_LIMIT", "number", None, "How many units of the concurrency limit NAME may be in use at once."),
    Knob("CONCURRENCY_LIMIT_DEFAULT", "number", "2308032", "The size of a concurrency limit that has no other."),
    Knob("CONCURRENCY_LIMIT_DEFAULT_<SET>", "number", None, "The size of each limit SET.NAME that has no other."),
    Knob("GROUP_NAMES", "list", None, "The accounting groups. A dot joins a subgroup to its parent."),
    Knob("GROUP_QUOTA_<GROUP>", "number", None, "A group's quota, in slot weight."),
    Knob("GROUP_QUOTA_DYNAMIC_<GROUP>", "number", None, "A group's quota, as a fraction of its parent's."),
    Knob("GROUP_PRIO_FACTOR_<GROUP>", "number", None, "The priority factor of a group's users."),
    Knob("GROUP_ACCEPT_SURPLUS", "boolean", "false", "Whether groups may use the quota that others leave."),
    Knob("GROUP_ACCEPT_SURPLUS_<GROUP>", "boolean", None, "GROUP_ACCEPT_SURPLUS for one group."),
    Knob("GROUP_AUTOREGROUP", "boolean", "false", "Whether jobs past their quota compete with those of no group."),
    Knob("GROUP_AUTOREGROUP_<GROUP>", "boolean", None, "GROUP_AUTOREGROUP for one group."),
    Knob(
        "GROUP_SORT_EXPR",
        "expression",
        None,
        "Orders sibling groups that are within quota, lowest first. By default, by the part of its quota in use.",
    ),
    Knob(
        "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION",
        "boolean",
        "true",
        "If false, quotas that add up to more than their parent's are scaled down.",
    ),
)
