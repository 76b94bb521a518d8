import os
import signal
import sysconfig

import pytest
from harness.namespaces import Network
from harness.pool import Pool
from harness.postgresql import Postgresql
from harness.slurm import Slurm

# The tests find the commands where this interpreter's packages put them.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

# A shell starts a background command with Ctrl-C ignored, which every command under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def _kill_one_process(pid, number, kill=os.kill):
    """A process that failed to start has pid 0, and a signal to that would end whatever runs the tests."""
    assert pid > 0, f"{pid} names no single process"
    kill(pid, number)


os.kill = _kill_one_process


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"pool", "other", "slurm"} & set(item.fixturenames):
            item.add_marker(pytest.mark.pool)
            item.add_marker(pytest.mark.root)
        if item.get_closest_marker("root") and os.geteuid() != 0:
            item.add_marker(pytest.mark.skip(reason="it switches users, which needs root"))


@pytest.fixture
def pool():
    """A pool that has not been started, so that a test can write its files and config first."""
    pool = Pool()
    yield pool
    pool.close()


@pytest.fixture
def other():
    """A second machine on loopback, with its own folders and config."""
    other = Pool()
    yield other
    other.close()


@pytest.fixture
def slurm():
    """A running Slurm on a network of its own. `slurm.neighbour(name)` adds a machine that can submit to it."""
    with Network() as network:
        yield Slurm(network)


@pytest.fixture(scope="session")
def postgresql():
    server = Postgresql()
    yield server
    server.close()
