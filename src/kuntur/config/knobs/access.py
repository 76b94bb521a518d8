"""The knobs of the access point, and of file transfer at both its ends."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob(
        "ACCESS_PORT", "integer", "0", "The port at which an access point serves files. With 0 it picks and keeps one."
    ),
    Knob("PER_JOB_HISTORY_DIR", "path", None, "A folder that gets one file for each job that leaves the queue."),
    Knob("MAX_CONCURRENT_UPLOADS", "integer", "100", "How many jobs' inputs are sent at once; 0 for no limit."),
    Knob("MAX_CONCURRENT_DOWNLOADS", "integer", "100", "How many jobs' outputs are taken at once; 0 for no limit."),
    Knob("MAX_TRANSFER_INPUT_MB", "expression", "-1", "A job with more input, in MiB, is held; -1 for no limit."),
    Knob("MAX_TRANSFER_OUTPUT_MB", "expression", "-1", "A job with more output, in MiB, is held; -1 for no limit."),
    Knob("INPUT_CACHE_MB", "integer", "20480", "The MiB of inputs that a worker keeps for each account's next jobs."),
    Knob("INPUT_CACHE_LIFETIME", "integer", "3600", "Seconds without a transfer after which those inputs are dropped."),
    Knob("SHADOW_CHECKPROXY_INTERVAL", "integer", "60", "The most seconds between looks for a renewed credential."),
    Knob("ENABLE_URL_TRANSFERS", "boolean", "true", "Whether this worker moves files that URLs name."),
    Knob("FILETRANSFER_PLUGINS", "list", None, "Programs that move URLs, beside the built-in http, https and file."),
    Knob(
        "STARTER_DISABLE_USER_SUPPLIED_TRANSFER_PLUGINS",
        "expression",
        None,
        "A job that brings its own transfer plugin is held if this is true in the slot's ad.",
    ),
    Knob("MAX_FILE_TRANSFER_PLUGIN_LIFETIME", "integer", "72000", "Seconds after which a transfer plugin is killed."),
)
