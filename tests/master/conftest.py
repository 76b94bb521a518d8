import pytest
from harness.machine import Machine


@pytest.fixture
def machine():
    with Machine() as machine:
        yield machine
