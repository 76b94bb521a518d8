"""Backups, and a pool that keeps its queue in PostgreSQL."""

import psycopg
from harness.pool import HELD, RUNNING, until
from harness.steps import gated, open_gate, written


def answers(pool):
    until(lambda: pool.run("condor_q", check=False).returncode == 0, "the queue to answer")


def test_a_live_pool_is_backed_up_and_restored(pool):
    kept = gated(pool.start(), "hold = true", count=2)
    pool.run("kuntur", "backup", "pool.kuntur", user="root")
    later = gated(pool, "hold = true")
    assert "--force" in pool.run("kuntur", "restore", "pool.kuntur", user="root", check=False).stderr
    assert pool.run("kuntur", "backup", "mine.kuntur", check=False).returncode == 1

    pool.run("kuntur", "restore", "--force", "pool.kuntur", user="root")
    answers(pool)
    assert pool.lines("condor_q", "-af", "ClusterId", "JobStatus") == [f"{kept} {HELD}"] * 2
    assert int(gated(pool, "hold = true")) > int(later)


def test_a_pool_moves_to_postgresql_and_outlasts_its_crash(pool, postgresql):
    held = gated(pool.start(), "hold = true", "log = log", first=f"echo up >> {pool.work}/starts")
    pool.run("kuntur", "backup", "pool.kuntur", user="root")
    pool.stop()
    pool.configure(f"STORE_URL = {postgresql.new_url()}\n")
    pool.run("kuntur", "restore", "pool.kuntur", user="root")
    pool.start().run("condor_release", held)
    written(pool, "starts")
    pool.reaches(held, RUNNING)

    postgresql.stop()
    open_gate(pool)
    postgresql.start()
    until(lambda: 5 in pool.events("log"), "the termination event")
    answers(pool)
    assert pool.finished(held, "ExitCode", "NumJobStarts") == ["0 1"]


def test_a_running_job_goes_on_while_its_pool_moves_to_postgresql_as_the_manual_says(pool, postgresql):
    job = gated(pool.start(), first=f"echo up >> {pool.work}/starts")
    written(pool, "starts")
    pool.run("condor_off", "-collector", user="root")
    pool.run("kuntur", "backup", "pool.kuntur", user="root")
    url = postgresql.new_url()
    pool.configure(f"STORE_URL = {url}\n")
    for command in ("condor_reconfig", "kuntur restore pool.kuntur", "condor_on"):
        pool.run(*command.split(), user="root")
    answers(pool)
    open_gate(pool)
    assert pool.finished(job, "ExitCode", "NumJobStarts") == ["0 1"]
    assert pool.read("starts") == "up\n"
    with psycopg.connect(url) as database:
        assert database.execute("SELECT count(*) FROM history").fetchone() == (1,)
