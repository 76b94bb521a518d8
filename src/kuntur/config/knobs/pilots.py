"""Pilots: workers that run as jobs of another batch system."""

from kuntur.config.knob import Knob

OF_A_SITE = (
    Knob("SYSTEM", "string", "slurm", "The batch system: slurm or condor."),
    Knob("MAX", "integer", "10", "The most pilots at once, waiting or running."),
    Knob("MAX_WAITING", "integer", "4", "The most pilots that have not yet joined."),
    Knob("CPUS", "integer", "4", "The most cores that one pilot asks for."),
    Knob("MEMORY", "string", "8G", "The most memory that one pilot asks for."),
    Knob("GPUS", "integer", "0", "The most GPUs that one pilot asks for."),
    Knob("DISK", "string", "20G", "The most scratch that one pilot asks of HTCondor, or can expect on Slurm."),
    Knob("SHRINK", "boolean", "true", "Whether a pilot asks for only as much as the waiting jobs need."),
    Knob("LIFETIME", "string", "4h", "The time that a pilot asks for."),
    Knob("IDLE", "string", "2m", "The time after which a pilot with no job leaves."),
    Knob("GRACE", "string", "25s", "The time from a job's kill signal to SIGKILL, when its pilot ends."),
    Knob("QUEUE", "string", None, "Slurm's partition, or the BatchQueue of an HTCondor job."),
    Knob("PROJECT", "string", None, "Slurm's account, or the BatchProject of an HTCondor job."),
    Knob("SUBMIT", "string", None, "Further arguments for sbatch, or lines for condor_submit."),
    Knob("USERS", "list", None, "Whose jobs the pilots take; * is everyone. By default only your own."),
    Knob("START", "expression", None, "What else the pilots ask of a job."),
    Knob("ATTRS", "list", None, "Config names whose values the pilots advertise."),
    Knob("GPU_PROPERTIES", "expression", None, "What require_gpus will find there, as [Capability = 8.0]."),
    Knob(
        "SHARED_FILES", "boolean", None, "Whether pilots see this machine's files. True for a personal pool on Slurm."
    ),
    Knob("SCRATCH", "string", None, "Where on a node a pilot makes its folder. Usually TMPDIR or /tmp."),
    Knob("SETUP", "string", None, "Shell commands that run before the worker, such as 'module load apptainer'."),
    Knob("COMMAND", "string", None, "The path of 'kuntur' on the nodes. Usually the same as here."),
    Knob("BIN", "string", None, "The folder of the batch system's commands. Usually they are on PATH."),
    Knob("ENVIRONMENT", "string", None, "Variables for those commands, such as CONDOR_CONFIG=FILE."),
    Knob("BACKOFF", "string", "1m", "The pause after a pilot fails. It doubles at each failure, up to an hour."),
)
"""PILOT_<NAME>_X is for one site, and PILOT_X for all. Each is also an option of `kuntur pilots`."""

KNOBS = (
    Knob("PILOT_SITES", "list", None, "The names of the places that pilots go to, in order. Usually there is one."),
    Knob("PILOT_INTERVAL", "number", "10", "Seconds between the looks of 'kuntur pilots' at the queues."),
    Knob("PILOT_TOKEN_SECONDS", "integer", "3600", "How long a pilot's token admits it after its last renewal."),
    Knob("PILOT_FOLDER", "path", None, "Holds the pilots' output. Usually under ~/.local/state/kuntur-pilots."),
    *(Knob(f"PILOT_{knob.name}", knob.type, knob.default, knob.help) for knob in OF_A_SITE),
    *(Knob(f"PILOT_<NAME>_{knob.name}", knob.type, None, f"PILOT_{knob.name} for one site.") for knob in OF_A_SITE),
    Knob("STARTD_NOCLAIM_SHUTDOWN", "integer", "0", "Seconds with no job after which the master stops; 0 for never."),
    Knob("STARTD_RETIRE_AT", "integer", "0", "A Unix time from which no job starts, and the master stops once idle."),
    Knob("STARTD_DOUBT_FAILURES", "number", "0", "Seconds in which a shutdown makes a job's failure an eviction."),
    Knob("PERSONAL_POOL", "boolean", "false", "Whether 'kuntur up' may start a pool whose config names its manager."),
)
