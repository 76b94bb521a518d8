"""Rules that depend on where a caller is, tried from another network namespace."""

import pytest
from harness.namespaces import Network
from harness.pool import until

pytestmark = [pytest.mark.pool, pytest.mark.root]


def test_a_network_admits_a_worker_and_lets_its_users_read_and_no_more():
    def reconfigure(text):
        manager.configure(f"DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\n{text}")
        manager.run("condor_reconfig", user="root")

    def says(*command):
        done = worker.run(*command, check=False)
        return done.stdout + done.stderr

    with Network() as network:
        manager = network.machine("cm").start_manager("ALLOW_DAEMON = 198.51.100.0/24")
        worker = network.machine("w1").join(manager, "ALLOW_ADMINISTRATOR = $(CONDOR_HOST)")
        refusal = f"at {worker.address} is refused ADVERTISE_STARTD permission: no entry of ALLOW_DAEMON matches"
        until(lambda: refusal in says("kuntur", "status"), "the refusal")
        assert "it showed no token, and ALLOW_READ names no host" in says("condor_status")

        reconfigure("ALLOW_DAEMON = 192.0.2.0/24\nALLOW_READ = 192.0.2.*\nALLOW_ADMINISTRATOR = 192.0.2.*")
        until(lambda: "slot1@w1" in says("condor_status"), "the slot")
        assert "a host name alone grants no more than READ" in says("condor_off", "-name", "cm")
        until(lambda: manager.run("condor_reconfig", "w1", user="root", check=False).returncode == 0, "its master")
