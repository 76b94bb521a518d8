import asyncio
import json
import subprocess

import pytest
from harness.callers import access_hello, linked, token_of
from harness.machine import MANAGER_ONLY, Machine
from harness.rest import Http

from kuntur.protocol.jobs import DescribeQueue
from kuntur.protocol.message import Caller

pytestmark = pytest.mark.pool

# There is no worker and no access point's daemon, so nothing that is generated is run or opened. A job with a log
# would wait for that daemon.
ACCESS_POINT = """
UID_DOMAIN = example.org
SUBMIT_REQUIREMENT_NAMES = NoLog
SUBMIT_REQUIREMENT_NoLog = UserLog =?= undefined
"""


async def announce_access_point(machine):
    async with linked(machine, "access", token_of(machine, "access", "node")) as link:
        link.send(access_hello("ap", ACCESS_POINT))
        await link.ask(DescribeQueue(), Caller("guest@example.org"))


def test_schemathesis_finds_that_the_api_keeps_to_its_description(tmp_path):
    with Machine() as machine:
        machine.start(MANAGER_ONLY + "SEC_READ_AUTHENTICATION = REQUIRED")
        asyncio.run(announce_access_point(machine))
        token = token_of(machine, "user").token
        http = Http(machine, token)
        (tmp_path / "openapi.json").write_text(json.dumps(http.get("/openapi.json")))
        http.post("/jobs", executable="a", folder="/absent", jobs=[{}] * 3)
        command = [
            "schemathesis",
            "run",
            "openapi.json",
            "--url",
            f"https://{machine.address}",
            "--tls-verify",
            "false",
        ]
        command += ["--header", f"Authorization: Bearer {token}", "--seed", "1", "--max-examples", "15"]
        # A schema cannot say which texts are ClassAd expressions, so data that fits it may rightly be refused.
        command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
        command += ["--phases", "examples,coverage,fuzzing", "--generation-database", "none", "--no-color"]
        done = subprocess.run(command, cwd=tmp_path, env=machine.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Tested: 10" in done.stdout
        assert "kuntur/manager/" not in machine.log("ManagerLog"), "a traceback passes through the manager"
