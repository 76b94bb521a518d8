"""The tables, as the steps that lead to them. A store records how many steps it has had; a released step never changes.

A job's key is (pool_id, cluster_id, proc_id), where pool 0 is this one. An owner is name@domain. Ads are JSON objects
in which an expression is a list of one string; a job's ad holds only what it does not share with its cluster's.
"""

from kuntur.store.views import HAS_DEPARTED, JOBS_VIEW, VIEWS

DATES = ("CompletionDate", "EnteredCurrentStatus")
"""The attributes by which the history has an index."""

STEPS = (
    (
        "CREATE TABLE leader (epoch BIGINT PRIMARY KEY, expires_at FLOAT NOT NULL)",
        "INSERT INTO leader VALUES (0, 0)",
        "CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL)",
        """CREATE TABLE clusters (
            pool_id INTEGER NOT NULL, cluster_id BIGINT NOT NULL, owner TEXT NOT NULL, access_point TEXT NOT NULL,
            reserved_at BIGINT NOT NULL, size BIGINT NOT NULL, differs_in TEXT NOT NULL, ad TEXT NOT NULL,
            PRIMARY KEY (pool_id, cluster_id))""",
        "CREATE INDEX reservations ON clusters (reserved_at) WHERE size = 0",
        """CREATE TABLE queued (
            pool_id INTEGER NOT NULL, cluster_id BIGINT NOT NULL, proc_id BIGINT NOT NULL, status INTEGER NOT NULL,
            priority BIGINT NOT NULL, is_pristine INTEGER NOT NULL, ad TEXT NOT NULL,
            PRIMARY KEY (pool_id, cluster_id, proc_id))""",
        """CREATE TABLE departed (
            serial BIGINT PRIMARY KEY, pool_id INTEGER NOT NULL, cluster_id BIGINT NOT NULL, proc_id BIGINT NOT NULL,
            owner TEXT NOT NULL, access_point TEXT NOT NULL, status INTEGER NOT NULL, left_at BIGINT NOT NULL,
            ad TEXT NOT NULL)""",
        "CREATE INDEX departed_by_job ON departed (cluster_id, proc_id)",
        "CREATE INDEX departed_by_cluster ON departed (cluster_id, serial)",
        "CREATE INDEX departed_by_owner ON departed (owner, serial)",
        # An attempt with no claim runs outside this pool's slots: on an access point, or in another system.
        """CREATE TABLE attempts (
            serial BIGINT PRIMARY KEY, pool_id INTEGER NOT NULL, cluster_id BIGINT NOT NULL, proc_id BIGINT NOT NULL,
            body TEXT NOT NULL)""",
        "CREATE TABLE outbox (serial BIGINT PRIMARY KEY, body TEXT NOT NULL)",
        "CREATE TABLE records (kind TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, name))",
        """CREATE TABLE ended_runs (
            serial BIGINT PRIMARY KEY, cluster_id BIGINT, proc_id BIGINT, node INTEGER, owner TEXT, submitter TEXT,
            accounting_group TEXT, machine TEXT, slot TEXT, began_at FLOAT, ended_at FLOAT, outcome TEXT, reason TEXT,
            cpus FLOAT, gpus FLOAT, memory_mb FLOAT, cpu_seconds FLOAT, peak_memory_mb FLOAT)""",
        """CREATE TABLE daily_usage (
            day TEXT, owner TEXT, submitter TEXT, accounting_group TEXT, runs BIGINT, core_seconds FLOAT,
            cpu_seconds FLOAT, gpu_seconds FLOAT, lost_core_seconds FLOAT,
            PRIMARY KEY (day, owner, submitter, accounting_group))""",
        """CREATE TABLE seen_machines (
            name TEXT PRIMARY KEY, address TEXT, is_connected INTEGER, changed_at BIGINT, slots INTEGER, cpus FLOAT,
            gpus FLOAT, memory_mb FLOAT)""",
        *VIEWS,
    ),
    (
        "CREATE INDEX departed_by_completion ON departed ((OWN_NUMBER(CompletionDate)))",
        "CREATE INDEX departed_by_last_status ON departed ((OWN_NUMBER(EnteredCurrentStatus)))",
    ),
    # A queued job whose status is 0 has yet to materialise.
    ("DROP VIEW jobs", f"{JOBS_VIEW} AND j.status > 0"),
    # A job that has departed may leave its rows in `queued` and `attempts` for a while.
    (f"{JOBS_VIEW.replace('CREATE', 'CREATE OR REPLACE')} AND j.status > 0 AND NOT {HAS_DEPARTED}",),
)

KEYS = {
    "counters": "name",
    "clusters": "pool_id, cluster_id",
    "queued": "pool_id, cluster_id, proc_id",
    "departed": "serial",
    "attempts": "serial",
    "outbox": "serial",
    "records": "kind, name",
    "ended_runs": "serial",
    "daily_usage": "day, owner, submitter, accounting_group",
    "seen_machines": "name",
}
"""Each table that holds the pool's state, with its key, whose columns come first."""
