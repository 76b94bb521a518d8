"""Moving a job's files between its access point and its worker, always as the job's user."""
