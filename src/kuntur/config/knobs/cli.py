"""The knobs of condor_q and of the commands that act on jobs."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob("ALLOW_FORCE_RM", "boolean", "true", "Whether condor_rm accepts -forcex."),
    Knob("CONDOR_Q_DASH_BATCH_IS_DEFAULT", "boolean", "true", "Whether condor_q shows a line a batch, not a job."),
    Knob("CONDOR_Q_ONLY_MY_JOBS", "boolean", "true", "Whether condor_q and condor_qedit keep to the caller's jobs."),
    Knob("CONDOR_Q_SHOW_OLD_SUMMARY", "boolean", "false", "Whether condor_q ends with one line of totals, not three."),
    Knob("Q_DEFAULT_PRINT_FORMAT_FILE", "path", None, "A print-format file that replaces condor_q -nobatch's table."),
    Knob("Q_DEFAULT_<VIEW>_PRINT_FORMAT_FILE", "path", None, "The same for the RUN, IDLE, HOLD, IO or GOODPUT table."),
)
