from dask_jobqueue import HTCondorCluster
from distributed import Client

with (
    HTCondorCluster(
        cores=1,
        memory="500MB",
        disk="10MB",
        nanny=False,
        log_directory="logs",
        scheduler_options={"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    ) as cluster,
    Client(cluster) as client,
):
    cluster.scale(jobs=2)
    client.wait_for_workers(2, timeout=150)
    print(client.submit(sum, client.map(lambda number: number**2, range(100))).result())
    # dask would ask these workers to leave. This one can never start, so only condor_rm ends it.
    cluster.new_spec["options"] = cluster.new_spec["options"] | {"job_extra_directives": {"requirements": "false"}}
    cluster.scale(jobs=3)
    cluster.sync(cluster._correct_state)
    print(*sorted(job.job_id for job in cluster.workers.values()))
