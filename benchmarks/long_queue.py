"""A very long queue beside one of a tenth its size, and another user's throughput beside it. It needs root.

Usage: python benchmarks/long_queue.py [JOBS]
"""

import json
import os
import statistics
import sys
import sysconfig
from contextlib import closing

os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

from measure import TRUE_JOB, Pool, big_queue, run_to_end

from harness.pool import USER_B  # isort: skip

ROUNDS, JOBS_A_ROUND = 5, 1000


def say(measure, figures):
    print(json.dumps({"measure": measure} | {name: round(value, 3) for name, value in figures.items()}), flush=True)


def costs_of(jobs):
    with closing(Pool()) as pool:
        figures = big_queue(pool, jobs)
    say(f"big_queue={jobs}", figures)
    figures["memory"] = figures.pop("kb_per_job") * jobs
    return figures


def throughput_beside(jobs):
    """The long queue's jobs ask for more than the machine has. If they could run, they would get their share of it."""

    def seconds_in(pool, log):
        return run_to_end(pool, TRUE_JOB.format(log=log) + f"should_transfer_files = NO\nqueue {JOBS_A_ROUND}", log)

    with closing(Pool()) as empty, closing(Pool()) as long:
        waiting = f"executable = /bin/true\narguments = $(Process)\nrequest_cpus = 8\nqueue {jobs}"
        long.start().submit(waiting, "-disable", user=USER_B)
        empty.start()
        pairs = [[seconds_in(pool, f"log{number}") for pool in (empty, long)] for number in range(ROUNDS)]
    ratios = sorted(alone / beside for alone, beside in pairs)
    alone, beside = (JOBS_A_ROUND / statistics.median(seconds) for seconds in zip(*pairs, strict=True))
    spread = {"ratio": statistics.median(ratios), "least": ratios[0], "most": ratios[-1]}
    say(f"throughput beside {jobs}", {"empty_jobs_per_s": alone, "jobs_per_s": beside} | spread)


def main():
    jobs = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    short, long = costs_of(jobs // 10), costs_of(jobs)
    say("the longer, times the shorter", {name.removesuffix("_s"): long[name] / short[name] for name in long})
    throughput_beside(jobs)


if __name__ == "__main__":
    main()
