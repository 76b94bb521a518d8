"""condor_q's default view: a line for each DAG, each batch name, and each other cluster."""

from __future__ import annotations

from collections.abc import Iterable

from kuntur.cli.output.job_renderers import JOB_RENDERERS, batch_name, dag_of
from kuntur.cli.output.job_totals import STATUSES, Share
from kuntur.cli.output.record import Record
from kuntur.cli.output.table import Column, Row, Table
from kuntur.client.tally import add_counts
from kuntur.job_terms import HELD, IDLE, RUNNING, SCHEDULER_UNIVERSE, SUSPENDED, TRANSFERRING_OUTPUT

BATCH_ATTRIBUTES = [
    *("Owner", "QDate", "JobUniverse", "JobBatchName", "TotalSubmitProcs", "JobMaterializeNextProcId"),
    *("DAGManJobId", "DAGNodeName", "DAG_NodesDone", "DAG_NodesTotal"),
]
_COUNTERS = {"Done": "  DONE", "Run": "  RUN ", "Idle": "  IDLE", "Hold": "  HOLD", "Total": " TOTAL"}
_FIXED_WIDTH = 50
_LEAST_OWNER, _LEAST_NAME, _LEAST_IDS = 8, 10, 9


class _Batch:
    def __init__(self, leader: Share) -> None:
        self.leader = leader
        self.counts = [0 for _ in STATUSES]
        self.done = 0
        self.total = 0
        self.is_size_known = True
        self.ends: list[tuple[int, int]] = []

    def add(self, cluster: Share, knows_all_jobs: bool) -> None:
        ad = cluster.record
        size = ad.integer("DAG_NodesTotal")
        size = ad.integer("TotalSubmitProcs") or 0 if size is None else size
        if _is_scheduler(cluster):
            self.total += size
            self.done += ad.integer("DAG_NodesDone") or 0
            return
        add_counts(self.counts, cluster.counts)
        self.ends += [(cluster.cluster, cluster.first), (cluster.cluster, cluster.last)]
        if dag_of(ad) is None:
            self.total += size
            self.is_size_known &= bool(size)
            if knows_all_jobs:
                self.done += (ad.integer("JobMaterializeNextProcId") or size) - sum(cluster.counts)

    def _ids(self) -> str:
        (cluster, proc), (last_cluster, last_proc) = min(self.ends, default=(0, 0)), max(self.ends, default=(0, 0))
        if cluster != last_cluster:
            return f"{cluster}.{proc} ... {last_cluster}.{last_proc}"
        return f"{cluster}.{proc}" + f"-{last_proc}" * (last_proc != proc)

    def record(self) -> Record:
        counts, ad = self.counts, self.leader.record
        counters = {
            "Done": self.done * self.is_size_known,
            "Run": counts[RUNNING] + counts[TRANSFERRING_OUTPUT],
            "Idle": counts[IDLE] + counts[SUSPENDED],
            "Hold": counts[HELD],
            "Total": self.total * self.is_size_known,
        }
        name = batch_name(ad)
        shown = {name: value for name in BATCH_ATTRIBUTES if (value := ad.stored(name)) is not None}
        shown |= {"Name": f"ID: {self.leader.cluster}" if name is None else name, "Ids": self._ids()}
        return Record(shown | {name: count for name, count in counters.items() if count > 0})


def _is_scheduler(cluster: Share) -> bool:
    return cluster.record.integer("JobUniverse") == SCHEDULER_UNIVERSE


def _clusters(shares: Iterable[Share]) -> Iterable[Share]:
    clusters: dict[int, Share] = {}
    for share in sorted(shares, key=lambda share: (share.cluster, share.first)):
        if earlier := clusters.get(share.cluster):
            counts = [a + b for a, b in zip(earlier.counts, share.counts, strict=True)]
            share = Share(share.cluster, earlier.first, max(earlier.last, share.last), counts, earlier.record)
        clusters[share.cluster] = share
    return clusters.values()


def _batches(clusters: Iterable[Share], knows_all_jobs: bool) -> list[_Batch]:
    batches = []
    by_cluster: dict[int | None, _Batch] = {}
    by_name: dict[tuple[str, str | None], _Batch] = {}
    for cluster in clusters:
        dag, name = dag_of(cluster.record), cluster.record.string("JobBatchName")
        batch = by_cluster.get(dag) or _Batch(cluster)
        if dag is None and name is not None:
            namesake = by_name.setdefault((name, cluster.record.string("Owner")), batch)
            batch = batch if _is_scheduler(cluster) else namesake
        if batch.leader is cluster:
            batches.append(batch)
        batch.add(cluster, knows_all_jobs)
        by_cluster[cluster.cluster] = batch
    return batches


def batch_table(
    shares: list[Share], *, knows_all_jobs: bool, names_nodes: bool, always_shows_holds: bool, screen: int | None
) -> tuple[Table, list[Row]]:
    """Without `knows_all_jobs` a job that is not listed may still be queued, so it is not counted as done."""
    records = [batch.record() for batch in _batches(_clusters(shares), knows_all_jobs)]
    owner = Column("Owner", "OWNER", None, JOB_RENDERERS["DAG_OWNER" if names_nodes else "OWNER"], "??")
    name = Column("Name", "BATCH_NAME", -12, "%s")
    columns = [owner, name, Column("QDate", "   SUBMITTED", 12, JOB_RENDERERS["QDATE"])]
    for counter, heading in _COUNTERS.items():
        largest = max((record.integer(counter) or 0 for record in records), default=0)
        if counter != "Hold" or largest or always_shows_holds or not records:
            columns.append(Column(counter, heading, max(len(heading), len(str(largest))), "%d", "_"))
    table = Table([*columns, Column("Ids", "JOB_IDS", 0, "%s")], is_guarded=True)
    rows = [table.row(record) for record in records]
    if rows:
        for share in shares:
            owner.cell(share.record, is_guarded=True)
        owners, names, ids = (max(len(row[index] or "") for row in rows) for index in (0, 1, -1))
        if screen:
            owners, names = _squeezed(owners, names, ids, screen - _FIXED_WIDTH)
        owner.width, owner.grows = (max(_LEAST_OWNER, owners) if owners < owner.width else owners), False
        name.width = max(_LEAST_NAME, names)
    return table, rows


def _squeezed(owners: int, names: int, ids: int, room: int) -> tuple[int, int]:
    """The three columns of free text share the room equally, and pass on what they do not need."""
    if owners + names + ids <= room:
        return owners, names
    each = int((room - _LEAST_OWNER - _LEAST_NAME - _LEAST_IDS) / 3)
    for_owners, for_names, for_ids = _LEAST_OWNER + each, _LEAST_NAME + each, _LEAST_IDS + each
    if each < min(ids, 10) and owners + names > for_owners + for_names + 7:
        ids //= 2
    spare = max(for_ids - ids, 0)
    for_owners += spare // 2
    for_names += spare - spare // 2
    if for_names > names:
        return min(owners, for_owners + for_names - names), names
    return min(owners, for_owners), min(names, for_names + max(for_owners - owners, 0))
