"""The knobs that shape a job as it is submitted."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob("APPEND_REQUIREMENTS", "expression", None, "Joined with && to every job's requirements."),
    Knob("APPEND_REQ_VANILLA", "expression", None, "Takes the place of APPEND_REQUIREMENTS for vanilla jobs."),
    Knob("APPEND_RANK", "expression", None, "Added to every job's rank."),
    Knob("APPEND_RANK_VANILLA", "expression", None, "Takes the place of APPEND_RANK for vanilla jobs."),
    Knob("DEFAULT_RANK", "expression", None, "The rank of a job that gives none."),
    Knob("DEFAULT_RANK_VANILLA", "expression", None, "Takes the place of DEFAULT_RANK for vanilla jobs."),
    Knob("DEFAULT_UNIVERSE", "string", None, "The universe of a job that names none; vanilla if unset."),
    Knob("DEFAULT_JOB_MAX_RETRIES", "integer", "2", "Retries for a job with retry_until or success_exit_code alone."),
    Knob("JOB_DEFAULT_REQUESTCPUS", "expression", "1", "Cores for a job that asks for none."),
    Knob("JOB_DEFAULT_REQUESTMEMORY", "string", "128", "A size or an expression: MB for a job that asks for none."),
    Knob(
        "JOB_DEFAULT_REQUESTDISK",
        "string",
        "MAX({1024, (TransferInputSizeMB+1) * 1.25}) * 1024",
        "A size or an expression: KB of scratch space for a job that asks for none.",
    ),
    Knob("JOB_DEFAULT_REQUESTGPUS", "expression", None, "GPUs for a job that asks for none."),
    Knob("JOB_DEFAULT_LEASE_DURATION", "expression", "2400", "Seconds that a job runs on while out of touch."),
    Knob("JOB_DEFAULT_NOTIFICATION", "string", None, "The JobNotification of a job that gives none. No mail is sent."),
    Knob("SUBMIT_ATTRS", "list", None, "Knobs to copy into every job's ad; one marked + overrides the commands."),
    Knob("SYSTEM_SUBMIT_ATTRS", "list", None, "More names for SUBMIT_ATTRS, for packaged configs."),
    Knob("SUBMIT_ALLOW_GETENV", "boolean", "true", "Whether a job may copy its owner's whole environment."),
    Knob("SUBMIT_SKIP_FILECHECKS", "boolean", "true", "If false, inputs must be readable and outputs writable."),
    Knob("SUBMIT_REQUEST_MISSING_UNITS", "string", None, "warn or error: what a size with no unit earns."),
    Knob("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES", "string", None, "For a job that does not say; IF_NEEDED if unset."),
    Knob(
        "SUBMIT_MAX_PROCS_IN_CLUSTER", "integer", "0", "The most jobs that condor_submit puts in a cluster; 0 is any."
    ),
    Knob("SUBMIT_TEMPLATE_NAMES", "list", None, "The templates that 'use template' can name."),
    Knob("SUBMIT_TEMPLATE_<NAME>", "string", None, "The submit commands of one template."),
    Knob("EXTENDED_SUBMIT_COMMANDS", "string", None, "The site's own commands, each with a value of its type."),
    Knob("NICE_USER_ACCOUNTING_GROUP_NAME", "string", "nice-user", "The group of jobs with nice_user = true."),
    Knob("CRED_MIN_TIME_LEFT", "integer", "120", "Seconds that a grid proxy must still be valid for at submission."),
    Knob("WARN_ON_UNUSED_SUBMIT_FILE_MACROS", "boolean", "true", "Whether a line that nothing uses is reported."),
)
