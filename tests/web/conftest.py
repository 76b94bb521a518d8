import pytest
from harness.pool import USER_B, Pool

CONFIG = """
NUM_CPUS = 16
MEMORY = 16384
STARTER_UPDATE_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
GROUP_NAMES = physics biology
GROUP_QUOTA_physics = 6
GROUP_QUOTA_biology = 2
DedicatedScheduler = "DedicatedScheduler@$(FULL_HOSTNAME)"
STARTD_ATTRS = DedicatedScheduler
"""
SLEEP = "executable = /bin/sleep\ntransfer_executable = false\narguments = 900\nrequest_memory = 128\n"


@pytest.fixture(scope="package")
def busy():
    """One pool for all these tests. Biology has its quota of 2 cores in use, and 3 jobs waiting."""
    pool = Pool()
    try:
        pool.start(CONFIG)
        pool.sleepers = lambda lines, **who: pool.submit(SLEEP + lines, **who)
        pool.biology = pool.sleepers("accounting_group = biology\nqueue 5", user=USER_B)
        pool.reaches(f"{pool.biology}.1", "2")
        yield pool
    finally:
        pool.close()
