import os

import pytest
from harness.pool import Pool


@pytest.fixture(scope="session")
def site():
    """One pool for all the tools. The copies of it that tests get differ only in their folder."""
    pool = Pool().start()
    yield pool
    pool.close()


@pytest.fixture
def desk(site):
    """The shared pool, from an empty folder, and with an empty queue afterwards."""
    desk = Pool.__new__(Pool)
    vars(desk).update(vars(site), work=site.work / f"desk{len(os.listdir(site.work))}", env=dict(site.env))
    desk.work.mkdir()
    desk.work.chmod(0o777)
    yield desk
    desk.run("condor_rm", "-all", check=False)
    desk.run("condor_rm", "-all", "-forcex", check=False)
