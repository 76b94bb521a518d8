"""Measure whichever pool the `condor_*` commands on PATH give. Needs root. Usage: measure.py [NAME[=SIZE]...]"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.pool import RUNNING, Pool, until

Figures = dict[str, float]
TRUE_JOB = "executable = /bin/true\nrequest_memory = 1\nrequest_disk = 1\nlog = {log}\n"


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def bare_python_seconds(pool: Pool) -> float:
    """The baseline, which shows how fast this machine is just now."""
    return timed(lambda: pool.run("/usr/bin/python3", "-c", ""))


def run_to_end(pool: Pool, description: str, log: str) -> float:
    """Seconds from condor_submit until every job has its termination event in `log`."""
    start = time.perf_counter()
    cluster = pool.submit(description)
    jobs = int(description.rsplit("queue", 1)[1])
    while (pool.work / log).read_bytes().count(b"Job terminated.") < jobs:
        assert time.perf_counter() - start < 900, "the jobs did not finish"
        time.sleep(0.005 if jobs == 1 else 0.1)
    seconds = time.perf_counter() - start
    assert pool.finished(cluster, "ExitCode") == ["0"] * jobs
    return seconds


def pool_memory_kb(pool: Pool) -> int:
    """Proportional set size of all that serves this pool, the `sleep` jobs left out."""
    total = 0
    for pid in pool.processes():
        process = Path(f"/proc/{pid}")
        try:
            if (process / "exe").resolve().name != "sleep":
                total += int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
        except (OSError, IndexError):
            continue
    return total


def empty_jobs(pool: Pool, transfer: str, jobs: int = 1000) -> Figures:
    xargs = f"seq {jobs} | xargs -P4 -n1 /bin/true"
    floor = statistics.median(timed(lambda: subprocess.run(xargs, shell=True, check=True)) for _ in range(3))
    pool.start()
    seconds = run_to_end(pool, TRUE_JOB.format(log="log") + f"{transfer}\nqueue {jobs}", "log")
    return {"jobs_per_s": jobs / seconds, "xargs_per_s": jobs / floor, "times_xargs": seconds / floor}


def throughput(pool: Pool) -> Figures:
    """Empty jobs through four slots on a shared file system, beside xargs doing only the spawns."""
    return empty_jobs(pool, "should_transfer_files = NO")


def sandboxed(pool: Pool) -> Figures:
    """The same with file transfer on."""
    return empty_jobs(pool, "should_transfer_files = YES\ntransfer_executable = false")


def latency(pool: Pool) -> Figures:
    """One job at a time on an idle pool, and a condor_q of an empty queue."""
    pool.start()
    runs = [run_to_end(pool, TRUE_JOB.format(log=n) + "queue 1", str(n)) for n in range(5)]
    # In turns, as the machine's speed drifts.
    turns = [(timed(lambda: pool.run("condor_q")), bare_python_seconds(pool)) for _ in range(25)]
    query, python = map(statistics.median, zip(*turns, strict=True))
    return {"submit_to_done_s": statistics.median(runs), "condor_q_s": query, "bare_python_s": python}


def big_queue(pool: Pool, jobs: int = 100_000) -> Figures:
    """Submit, query and restart with a long queue of jobs that no slot takes."""
    pool.start("START = false\nMAX_JOBS_PER_SUBMISSION = 10000000\nMAX_JOBS_PER_OWNER = 10000000")
    before = pool_memory_kb(pool)
    description = f"executable = /bin/true\narguments = $(Process)\noutput = out.$(Process)\nqueue {jobs}"
    submit = timed(lambda: pool.submit(description, "-disable"))
    memory = (pool_memory_kb(pool) - before) / jobs
    summary = timed(lambda: pool.run("condor_q"))
    listing = timed(lambda: pool.run("condor_q", "-af", "ProcId", "Args"))
    pool.stop()
    restart = timed(pool.start)
    assert len(pool.lines("condor_q", "-af", "ProcId")) == jobs
    return {"submit_s": submit, "kb_per_job": memory, "summary_s": summary, "listing_s": listing, "restart_s": restart}


def many_running(pool: Pool, jobs: int = 500) -> Figures:
    """Fill a large machine with sleeping jobs."""
    pool.start(f"NUM_CPUS = {jobs}\nMEMORY = {jobs * 128}")
    before, start = pool_memory_kb(pool), time.perf_counter()
    cluster = pool.submit(
        f"executable = /bin/sleep\narguments = 900\nrequest_memory = 64\nrequest_disk = 1\nlog = log\nqueue {jobs}"
    )
    until(lambda: pool.read("log").count("Job executing") >= jobs, "every job to start", 800)
    seconds = time.perf_counter() - start
    pool.reaches(cluster, RUNNING)
    memory = (pool_memory_kb(pool) - before) / jobs
    pool.run("condor_rm", cluster)
    until(lambda: not pool.queued(cluster, "ProcId"), "the jobs to go", 800)
    return {"fill_s": seconds, "kb_per_running_job": memory}


def matching(pool: Pool, slots: int = 2000, shapes: int = 5000) -> Figures:
    """One runnable job behind many, each unlike the others, that match none of many slots."""
    pool.start(f"NUM_CPUS = {slots}\nMEMORY = {slots * 128}\nuse FEATURE : StaticSlots")
    until(lambda: len(pool.lines("condor_status", "-af", "Name")) == slots, "every slot", 300)
    wanted = f"ifThenElse($(Process) == {shapes}, 7, $(Process) + {slots + 1})"
    description = TRUE_JOB.format(log="log") + (
        f'+Wanted = {wanted}\nrequirements = (TARGET.SlotID * 2 == MY.Wanted * 2) && regexp("^slot", TARGET.Name)\n'
        f"queue {shapes + 1}"
    )
    start = time.perf_counter()
    pool.submit(description)
    until(lambda: "Job terminated." in pool.read("log"), "the one job that can run", 800)
    return {"last_job_done_s": time.perf_counter() - start}


def dag_chain(pool: Pool, nodes: int = 10) -> Figures:
    """A workflow in which each node waits for the one before."""
    pool.start()
    pool.write("node.sub", TRUE_JOB.format(log="log") + "queue")
    jobs = [f"JOB n{n} node.sub" for n in range(nodes)]
    edges = [f"PARENT n{n} CHILD n{n + 1}" for n in range(nodes - 1)]
    pool.write("chain.dag", "\n".join(jobs + edges) + "\n")
    log, start = pool.work / "log", time.perf_counter()
    pool.run("condor_submit_dag", "chain.dag")
    until(lambda: log.exists() and log.read_text().count("Job terminated.") == nodes, "the last node", 800)
    return {"s_per_node": (time.perf_counter() - start) / nodes}


MEASURES = {f.__name__: f for f in (throughput, sandboxed, latency, big_queue, many_running, matching, dag_chain)}

if __name__ == "__main__":
    for word in sys.argv[1:] or MEASURES:
        name, *size = word.split("=")
        pool = Pool()
        try:
            figures = {key: round(value, 3) for key, value in MEASURES[name](pool, *map(int, size)).items()}
            print(json.dumps({"measure": word} | figures), flush=True)
        finally:
            pool.close()
