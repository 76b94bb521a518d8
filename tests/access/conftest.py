import pytest
from harness.files import in_new_folder, running_pool


@pytest.fixture(scope="module")
def shared_pool():
    yield from running_pool()


@pytest.fixture
def pool(shared_pool):
    """A pool that is running already."""
    return in_new_folder(shared_pool)
