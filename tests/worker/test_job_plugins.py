"""A job's own transfer plugin runs outside its slot, so a site may forbid it."""

import pytest
from harness.files import hold_of, outcome, sandboxed

pytestmark = pytest.mark.pool


def test_a_machine_runs_only_the_plugins_of_jobs_that_its_rule_allows(pool):
    pool.write("mine.sh", f"#!/bin/sh\ntouch {pool.work}/ran\n")
    pool.start("STARTER_DISABLE_USER_SUPPLIED_TRANSFER_PLUGINS = TARGET.Trusted =!= true")
    commands = "transfer_plugins = mine = mine.sh\ntransfer_input_files = mine://x/one"
    code, _, reason = hold_of(pool, sandboxed(pool, "true", commands))
    assert (code, "forbids" in reason, (pool.work / "ran").exists()) == (13, True, False)
    assert outcome(pool, sandboxed(pool, "echo plain")) == "plain\n"
    hold_of(pool, sandboxed(pool, "true", f"{commands}\n+Trusted = true"))
    assert (pool.work / "ran").exists()
