# Apptainer reads this inside a container, just before it executes the job. The file tells the worker that it got so far.
: > /tmp/.container_started
