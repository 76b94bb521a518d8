import pytest
from harness.machine import Machine
from harness.pool import until

import kuntur


@pytest.fixture(scope="module")
def machine():
    """A personal pool: with no manager named in its config, it runs the jobs of whoever runs the tests."""
    with Machine() as machine:
        machine.env["XDG_STATE_HOME"] = str(machine.root)
        del machine.env["CONDOR_CONFIG"]
        machine.require_no_site_config()
        machine.env["_CONDOR_NUM_CPUS"] = "4"
        machine.run("kuntur", "up")
        yield machine


@pytest.fixture
def api(machine, tmp_path, monkeypatch):
    monkeypatch.delenv("CONDOR_CONFIG", raising=False)
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    yield kuntur.Pool()
    kuntur.Pool().remove(constraint="true")
    until(lambda: not list(kuntur.Pool().jobs()), "an empty queue")
