import os

import pytest
from harness.keeper import Keeper

# The script that boots a guest sets these, so that a guest without its cgroups fails and does not skip.
BASE = os.environ.get("TEST_BASE_CGROUP", "kuntur-tests")
VERSION = int(os.environ.get("TEST_CGROUP_VERSION", "0"))


@pytest.fixture
def confined():
    keeper = Keeper(BASE)
    has_all = {"cpu", "memory", "pids"} <= set(keeper.confinement["controllers"])
    if VERSION:
        assert (keeper.confinement["version"], has_all) == (VERSION, True), keeper.confinement
    elif not has_all:
        keeper.close()
        pytest.skip(f"this account cannot make cgroups here: {keeper.confinement}")
    yield keeper
    keeper.close()


@pytest.fixture
def tracking():
    keeper = Keeper("")
    yield keeper
    keeper.close()


@pytest.fixture(params=["confined", "tracking"])
def keeper(request):
    """With cgroups, and without."""
    return request.getfixturevalue(request.param)
