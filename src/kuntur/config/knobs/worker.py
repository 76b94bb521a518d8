"""A worker's slots, policy, confinement and probes."""

from kuntur.config.knob import Knob

_THREAD_VARIABLES = (
    "CUBACORES GOMAXPROCS JULIA_NUM_THREADS MKL_NUM_THREADS NUMEXPR_NUM_THREADS OMP_NUM_THREADS OMP_THREAD_LIMIT "
    "OPENBLAS_NUM_THREADS PYTHON_CPU_COUNT ROOT_MAX_THREADS TF_LOOP_PARALLEL_ITERATIONS TF_NUM_THREADS"
)

_SLOTS = (
    Knob("STARTD_NAME", "string", None, "Tells this worker from others on its machine."),
    Knob("NUM_SLOTS", "integer", None, "How many equal slots there are, if no slot type is used. Usually one."),
    Knob("NUM_SLOTS_TYPE_<N>", "integer", None, "How many slots of type N there are."),
    Knob("SLOT_TYPE_<N>", "string", None, "The share of each slot of type N, such as cpus=2, memory=25%."),
    Knob("SLOT_TYPE_<N>_PARTITIONABLE", "boolean", "false", "Whether jobs carve dynamic slots out of this type."),
    Knob("SLOT_TYPE_<N>_STARTD_ATTRS", "list", None, "Further STARTD_ATTRS for the slots of type N."),
    Knob("SLOT<N>_STARTD_ATTRS", "list", None, "Further STARTD_ATTRS for slot N."),
    Knob("RESERVED_MEMORY", "integer", "0", "Memory that no slot gets, in MiB."),
    Knob("DISK", "integer", None, "The disk that this machine offers, in KiB. Usually what is free under EXECUTE."),
    Knob("RESERVED_DISK", "integer", "0", "Disk that no slot gets, in MiB."),
    Knob("MACHINE_RESOURCE_<NAME>", "string", None, "A custom resource: an amount, or the names of its units."),
    Knob("MACHINE_RESOURCE_INVENTORY_<NAME>", "string", None, "A command that prints Detected<NAME> = amount."),
    Knob("MACHINE_RESOURCE_NAMES", "list", None, "If set, the only custom resources that are offered."),
    Knob("OFFLINE_MACHINE_RESOURCE_<NAME>", "list", None, "Units of a custom resource that no job gets."),
    Knob("ENVIRONMENT_FOR_Assigned<NAME>", "string", None, "Variables that tell a job its units of a resource."),
    Knob("ENVIRONMENT_VALUE_FOR_UnAssigned<NAME>", "string", None, "Their value for a job that has no such unit."),
    Knob("STARTD_DETECT_GPUS", "string", "-properties $(GPU_DISCOVERY_EXTRA)", "Flags for finding GPUs; empty: none."),
    Knob("GPU_DISCOVERY_EXTRA", "string", None, "Further flags: -uuid, -by-index, -repeat N or -divide N."),
    Knob("MODIFY_REQUEST_EXPR_REQUEST<NAME>", "expression", None, "Rounds a job's request for a resource."),
    Knob("STARTD_ATTRS", "list", None, "Config names whose values go into the slots' ads."),
    Knob("STARTD_SLOT_ATTRS", "list", None, "Attributes that each slot shows of every slot, as slot2_State."),
    Knob("STARTD_JOB_ATTRS", "list", None, "Attributes of a running job that its slot shows."),
    Knob("STARTD_LATCH_EXPRS", "list", None, "Config expressions to show as <NAME>Value, with <NAME>Time."),
    Knob("DedicatedScheduler", "expression", None, "Goes into the slots' ads, for parallel jobs."),
    Knob("SLOT_WEIGHT", "expression", "Cpus", "What an hour in a slot costs its user in fair share."),
    Knob("CONSOLE_DEVICES", "list", "mouse, console", "Devices under /dev whose use resets ConsoleIdle."),
    Knob("UPDATE_INTERVAL", "number", "60", "Seconds between updates of load and idle times that no policy reads."),
)

_POLICY = (
    Knob("START", "expression", "True", "Whether a slot takes a job."),
    Knob("RANK", "expression", "0.0", "How much a slot prefers a job."),
    Knob("IS_OWNER", "expression", "False", "Whether a free slot shows the state Owner."),
    Knob("WANT_SUSPEND", "expression", "False", "Whether a running job is judged by SUSPEND, and not by PREEMPT."),
    Knob("SUSPEND", "expression", "False", "When a running job is suspended."),
    Knob("CONTINUE", "expression", "True", "When a job that SUSPEND paused goes on."),
    Knob("PREEMPT", "expression", "False", "When a job is evicted, once it has had its retirement time."),
    Knob("WANT_VACATE", "expression", "True", "Whether an evicted job gets its kill signal before SIGKILL."),
    Knob("KILL", "expression", "False", "When a job that is vacating is killed."),
    Knob("WANT_HOLD", "expression", "False", "Whether a job that PREEMPT evicts is held."),
    Knob("WANT_HOLD_REASON", "expression", None, "The HoldReason of that hold."),
    Knob("WANT_HOLD_SUBCODE", "expression", None, "The HoldReasonSubCode of that hold."),
    Knob("MaxJobRetirementTime", "expression", "0", "Seconds from its start in which a job is not evicted."),
    Knob("MachineMaxVacateTime", "expression", "$(MaxVacateTime)", "Seconds from a job's kill signal to SIGKILL."),
    Knob("MaxVacateTime", "expression", "600", "The default of MachineMaxVacateTime."),
    Knob("CLAIM_WORKLIFE", "expression", "1200", "Seconds for which a claim passes from job to job; -1 for ever."),
    Knob("POLLING_INTERVAL", "number", "5", "Seconds between measurements of jobs, and checks of the policy."),
    Knob("STARTER_UPDATE_INTERVAL", "number", "300", "Seconds between reports of a steady job's usage."),
)

_JOBS = (
    Knob("BASE_CGROUP", "string", "htcondor", "Holds the jobs' cgroups: beneath the pool's own, or from /."),
    Knob("CGROUP_MEMORY_LIMIT_POLICY", "string", "hard", "hard, soft or none. In a personal pool it is soft."),
    Knob("CGROUP_HARD_CPU_LIMIT", "boolean", "false", "Whether a job is kept to its cores even if others are idle."),
    Knob("CGROUP_PROCESS_LIMIT", "integer", "16384", "The most processes and threads in one job; 0 for any number."),
    Knob("DISABLE_SWAP_FOR_JOB", "boolean", "true", "Whether a hard memory limit counts swap too."),
    Knob("ASSIGN_CPU_AFFINITY", "boolean", None, "Pins each job to its cores. On if a shared pool has no cgroups."),
    Knob("STARTD_ENFORCE_DISK_LIMITS", "boolean", "false", "Whether a job that outgrows its disk is held."),
    Knob("MOUNT_UNDER_SCRATCH", "string", '"/tmp,/var/tmp"', "Folders of which each job gets its own, in its sandbox."),
    Knob("USER_JOB_WRAPPER", "path", None, "A program that is given each job's command, and executes it."),
    Knob("JOB_RENICE_INCREMENT", "expression", None, "The niceness of jobs, from 0 to 19."),
    Knob("STARTER_JOB_ENVIRONMENT", "string", None, "Variables for every job, written as in a submit file."),
    Knob("JOB_INHERITS_STARTER_ENVIRONMENT", "boolean", "false", "Whether jobs get the worker's own variables."),
    Knob("STARTER_NUM_THREADS_ENV_VARS", "list", _THREAD_VARIABLES, "Variables set to a job's number of cores."),
    Knob("STARTER_SETS_HOME_ENV", "boolean", "true", "Whether a job gets HOME."),
    Knob("STARTER_ALLOW_RUNAS_OWNER", "boolean", "true", "Whether jobs of this UID_DOMAIN run as their owners."),
    Knob("SLOT<N>_USER", "string", None, "The account in slot N, such as 1 or 1_3, for jobs of another UID_DOMAIN."),
    Knob("NOBODY_SLOT_USER", "string", "nobody", "The account for such jobs if their slot has none free."),
    Knob("SLOT_UID_RANGE", "string", "60706-61183", "Spare user ids for such jobs, so that strangers share none."),
)

_PROBES = (
    Knob("STARTD_CRON_JOBLIST", "list", None, "The names of the probes, whose output goes into the slots' ads."),
    Knob("STARTD_CRON_<NAME>_EXECUTABLE", "string", None, "The probe's program."),
    Knob("STARTD_CRON_<NAME>_ARGS", "string", None, "Its arguments."),
    Knob("STARTD_CRON_<NAME>_ENV", "string", None, "Further variables for it."),
    Knob("STARTD_CRON_<NAME>_CWD", "path", None, "Its working directory."),
    Knob("STARTD_CRON_<NAME>_MODE", "string", "Periodic", "Periodic, WaitForExit, OneShot or OnDemand."),
    Knob("STARTD_CRON_<NAME>_PERIOD", "string", None, "The time between its runs, such as 30s, 5m or 1h."),
    Knob("STARTD_CRON_<NAME>_TIMEOUT", "string", None, "How long it may run before it counts as hung."),
    Knob("STARTD_CRON_<NAME>_KILL", "boolean", "false", "Whether it counts as hung after one period."),
    Knob("STARTD_CRON_<NAME>_PREFIX", "string", None, "Goes before the name of each of its attributes."),
    Knob("STARTD_CRON_<NAME>_SLOTS", "list", None, "The numbers of the slots that get its attributes."),
    Knob("STARTD_CRON_<NAME>_CONDITION", "expression", None, "It runs only if this is true in a slot."),
    Knob("STARTD_CRON_<NAME>_RECONFIG", "boolean", "false", "Whether it gets SIGHUP at a reconfig."),
    Knob("STARTD_CRON_<NAME>_RECONFIG_RERUN", "boolean", "false", "Whether it runs again at a reconfig."),
)

_CONTAINERS = (
    Knob("SINGULARITY", "string", None, "The container runtime. Usually apptainer or singularity, found on PATH."),
    Knob("SINGULARITY_JOB", "expression", "false", "Whether a job runs in the site's image, whatever it asks for."),
    Knob("SINGULARITY_IMAGE_EXPR", "expression", "SingularityImage", "The path or URL of that image."),
    Knob("SINGULARITY_TARGET_DIR", "path", None, "Where the sandbox appears in a container."),
    Knob("SINGULARITY_BIND_EXPR", "expression", None, "Further folders to show in a container, as SOURCE[:TARGET]."),
    Knob("SINGULARITY_EXTRA_ARGUMENTS", "string", None, "Further flags for the runtime."),
    Knob("DOCKER", "string", "docker", "The engine of Docker jobs: docker, podman or a path. Empty for none."),
    Knob("DOCKER_EXTRA_ARGUMENTS", "string", None, "Further flags for each container that it creates."),
    Knob("DOCKER_RUN_UNDER_INIT", "boolean", "true", "Whether a container's first process is the engine's init."),
    Knob("DOCKER_NETWORKS", "list", None, "Further networks that docker_network_type may name."),
    Knob("DOCKER_VOLUMES", "list", None, "The names of the folders that a Docker job may be shown."),
    Knob("DOCKER_VOLUME_DIR_<NAME>", "string", None, "One of them, as SOURCE[:TARGET[:ro]]."),
    Knob("DOCKER_VOLUME_DIR_<NAME>_MOUNT_IF", "expression", None, "Which jobs are shown it. Usually all."),
    Knob("DOCKER_MOUNT_VOLUMES", "list", None, "The names of those that are mounted."),
)

KNOBS = (*_SLOTS, *_POLICY, *_JOBS, *_PROBES, *_CONTAINERS)
