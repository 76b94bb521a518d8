"""condor_history on a long history, beside the same query on an empty one. It needs root.

Usage: python benchmarks/history.py [JOBS]

One job really runs. Its record is then copied in the store, as if a job had ended every second: half of them in one
cluster, the rest in clusters of 100 that belong to 50 users, and a few to a user who is seldom there.
"""

import json
import os
import sqlite3
import statistics
import sys
import sysconfig
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

from harness.pool import Pool

RUNS = 9
SELDOM, FOUND = "seldom", 20


def queries(jobs, began):
    """Each with how many jobs it must find in the long history."""
    middle, end = began + jobs // 2, began + jobs
    return {
        "job": (["2.7"], 1),
        "job, by constraint": (["-constraint", "ClusterId == 2 && ProcId == 7"], 1),
        "cluster": (["3"], FOUND),
        "owner": ([SELDOM], FOUND),
        "owner, by constraint": (["-constraint", f'Owner == "{SELDOM}"'], FOUND),
        "a busy owner's latest": (["user0", "-limit", str(FOUND)], FOUND),
        "time, -completedsince": (["-completedsince", str(end - FOUND - 1)], FOUND),
        "time, the latest": (["-constraint", f"EnteredCurrentStatus >= {end - FOUND}"], FOUND),
        "time, long ago": (["-constraint", f"CompletionDate >= {middle} && CompletionDate < {middle + FOUND}"], FOUND),
    }


def multiply(path, jobs, began):
    sizes = [("user0", jobs // 2), (SELDOM, FOUND)]
    sizes += [(f"user{n % 50}", min(100, left)) for n, left in enumerate(range(jobs - jobs // 2 - FOUND, 0, -100))]
    with closing(sqlite3.connect(path)) as store, store:
        ((access_point, varying, shared),) = store.execute("SELECT access_point, differs_in, ad FROM clusters")
        ((own,),) = store.execute("SELECT ad FROM departed")
        store.execute("DELETE FROM departed")
        shared, own, at = json.loads(shared), json.loads(own), began
        for id, (name, size) in enumerate(sizes, 2):
            owner = f"{name}@example.org"
            ad = json.dumps(shared | {"ClusterId": id, "Owner": name, "User": owner})
            store.execute(
                "INSERT INTO clusters VALUES (0,?,?,?,?,?,?,?)", (id, owner, access_point, at, size, varying, ad)
            )
            for proc in range(size):
                ad = json.dumps(own | {"ProcId": proc, "CompletionDate": at, "EnteredCurrentStatus": at})
                row = at * 10**6, id, proc, owner, access_point, at, ad
                store.execute("INSERT INTO departed VALUES (?,0,?,?,?,?,4,?,?)", row)
                at += 1


def seconds_for(pool, arguments, expected):
    began = time.perf_counter()
    found = len(pool.lines("condor_history", *arguments)) - 1
    if max(found, 0) != expected:
        raise SystemExit(f"condor_history {arguments} found {found} jobs, and not {expected}.")
    return time.perf_counter() - began


def main():
    jobs, empty, long = int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Pool(), Pool()
    began = int(time.time()) - jobs
    try:
        long.start().finished(long.submit("executable = /bin/true\nlog = log\nqueue"), "ExitCode")
        long.stop()
        multiply(next(long.root.rglob("queue.sqlite")), jobs, began)
        empty.start(), long.start()
        for name, (arguments, found) in queries(jobs, began).items():
            pairs = [(seconds_for(empty, arguments, 0), seconds_for(long, arguments, found)) for _ in range(RUNS)]
            floor, seconds = map(statistics.median, zip(*pairs, strict=True))
            figures = {"empty_s": round(floor, 3), "long_s": round(seconds, 3), "ratio": round(seconds / floor, 2)}
            print(json.dumps({"measure": f"history={jobs}: {name}"} | figures), flush=True)
    finally:
        empty.close()
        long.close()


if __name__ == "__main__":
    main()
