"""The values that HTCondor gives to a job's status and universe."""

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING_OUTPUT, SUSPENDED = range(1, 8)
STATUS_COUNT = 8
ACTIVE = (RUNNING, TRANSFERRING_OUTPUT, SUSPENDED)

VANILLA_UNIVERSE, SCHEDULER_UNIVERSE, GRID_UNIVERSE, PARALLEL_UNIVERSE, LOCAL_UNIVERSE = 5, 7, 9, 11, 12
UNIVERSES = {"vanilla": 5, "scheduler": 7, "grid": 9, "java": 10, "parallel": 11, "local": 12, "vm": 13}
NODE_MARK = "#pArAlLeLnOdE#"
"""What $(Node) is in a parallel job's ad."""
