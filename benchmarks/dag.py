"""What large DAGs cost. Run: python benchmarks/dag.py [NODES]

It starts a personal pool in a temporary folder. The baseline is a loop that only splits the DAG's lines into words.
The whole run uses NOOP nodes: they pass through the core, the journal and the logs, but not through the pool.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from kuntur.dag.reader import Reading, read_dag
from kuntur.dag.shape import statistics

NODES = int(sys.argv[1]) if sys.argv[1:] else 100_000
WIDTH = 1000
BIN = Path(sys.executable).parent


def layered(flags=""):
    """Layers of WIDTH nodes, each node with a variable, a retry and a parent."""
    for n in range(NODES):
        yield f'JOB n{n} node.sub {flags}\nVARS n{n} data="data/{n}.txt"\nRETRY n{n} 2\n'
        yield f"PARENT n{n - WIDTH} CHILD n{n}\n" * (n >= WIDTH)


def run(*argv):
    """Returns its CPU seconds and its peak memory in MB."""
    process = subprocess.Popen([BIN / argv[0], *argv[1:]], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, argv
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def first_job():
    Path("big.dag").write_text("".join(layered()))
    began = time.process_time()
    assert all(len(line.split()) for line in Path("big.dag").read_text().splitlines())
    baseline, began = time.process_time() - began, time.perf_counter()
    submitting, _ = run("condor_submit_dag", "big.dag")
    log = Path("big.dag.nodes.log")
    while not (log.exists() and "Job executing" in log.read_text()):
        assert time.perf_counter() < began + 120, "No job started."
        time.sleep(0.01)
    waited = time.perf_counter() - began
    runner = psutil.Process(int(re.search(r"pid (\d+)", Path("big.dag.dagman.out").read_text())[1]))
    cpu = submitting + sum(runner.cpu_times()[:2])
    print(
        f"{NODES:,} nodes: first job after {waited:.1f} s; {cpu:.1f} s of CPU, {cpu / baseline:.0f} times the baseline"
    )
    print(f"  the runner then has {runner.memory_info().rss / 2**20:.0f} MB")
    run("condor_rm", "-all")
    runner.wait(60)


def whole_run():
    Path("noop.dag").write_text("".join(layered("NOOP")))
    cpu, memory = run("condor_dagman", "-Dag", "noop.dag")
    print(f"{NODES:,} NOOP nodes to the end: {cpu:.1f} s of CPU, {memory:.0f} MB at the peak")


def all_to_all():
    parents, children = ([f"{side}{n}" for n in range(WIDTH)] for side in "pc")
    jobs = "".join(f"JOB {name} node.sub\n" for name in parents + children)
    Path("wide.dag").write_text(f"{jobs}PARENT {' '.join(parents)} CHILD {' '.join(children)}\n")
    edges = statistics(read_dag(["wide.dag"], Reading()))["NumArcs"]
    print(f"{WIDTH:,} parents of {WIDTH:,} children: {edges:,} edges")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.pop("CONDOR_CONFIG", None)
        os.environ["XDG_STATE_HOME"] = folder
        Path("node.sub").write_text("executable = /bin/true\narguments = $(data)\nqueue\n")
        run("kuntur", "up")
        try:
            first_job()
            whole_run()
        finally:
            run("kuntur", "down")
        all_to_all()


if __name__ == "__main__":
    main()
