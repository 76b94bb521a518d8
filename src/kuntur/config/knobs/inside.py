"""The knobs of condor_ssh_to_job, interactive jobs and condor_chirp."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob("ENABLE_SSH_TO_JOB", "expression", "true", "Whether a worker lets a job's owner in; MY is the slot."),
    Knob("SCHEDD_ENABLE_SSH_TO_JOB", "expression", "true", "Whether an access point lets owners in; MY is the job."),
    Knob("INTERACTIVE_SUBMIT_FILE", "path", None, "What condor_submit -interactive submits if it is given no file."),
    Knob("ENABLE_CHIRP", "boolean", "true", "Whether a worker's jobs may use condor_chirp at all."),
    Knob("ENABLE_CHIRP_IO", "boolean", "true", "Whether condor_chirp may reach files on the access point."),
    Knob("ENABLE_CHIRP_UPDATES", "boolean", "true", "Whether condor_chirp may read and set attributes, and log."),
    Knob("ENABLE_CHIRP_DELAYED", "boolean", "true", "Whether condor_chirp may use set_job_attr_delayed."),
    Knob(
        "CHIRP_DELAYED_UPDATE_PREFIX", "list", "Chirp*", "The names that set_job_attr_delayed may set, with * for any."
    ),
    Knob("CHIRP_DELAYED_UPDATE_MAX_ATTRS", "integer", "100", "How many attributes a job may set that way."),
)
