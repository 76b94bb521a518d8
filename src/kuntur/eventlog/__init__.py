"""The job event log, in HTCondor's format."""
