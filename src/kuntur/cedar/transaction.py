"""New jobs and edits, as a client builds them up an attribute at a time. The pool sees none until the commit."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kuntur.cedar.call import Call
from kuntur.cedar.factory import materialise
from kuntur.classad import WireAd, WireValue
from kuntur.job_terms import IDLE
from kuntur.protocol.jobs import WHOLE_CLUSTER, EditJobs, Selection
from kuntur.protocol.message import Refusal
from kuntur.queue.codes import SPOOLING_INPUT
from kuntur.submit.runnable import obstacle_in

MAX_JOBS = 1_000_000
MAX_BYTES = 2**28
_BYTES_PER_ENTRY = 64


@dataclass
class NewCluster:
    ad: WireAd = field(default_factory=dict)
    procs: list[WireAd] = field(default_factory=list)
    digest: str = ""
    items: bytes = b""


class Transaction:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._clusters: dict[int, NewCluster] = {}
        self._edits: list[EditJobs] = []
        self._jobs = self._bytes = 0
        self.failure: Refusal | None = None
        """Of a step whose answer the client did not wait for. It fails the commit."""

    def weigh(self, size: int, jobs: int = 0) -> None:
        self._bytes += size + _BYTES_PER_ENTRY
        self._jobs += jobs
        if self._bytes > MAX_BYTES or self._jobs > MAX_JOBS:
            raise Refusal(f"That is past the limit of {MAX_JOBS:,} jobs or {MAX_BYTES >> 20} MiB. Submit it in parts.")

    def new_cluster(self) -> int:
        self.weigh(0)
        cluster = self._call.session.new_cluster(self._call.target.name)
        self._clusters[cluster] = NewCluster()
        return cluster

    def cluster(self, id: int) -> NewCluster:
        if id not in self._clusters:
            raise Refusal(f"Cluster {id} was not begun in this transaction.", "not_found")
        return self._clusters[id]

    def abandon(self, id: int) -> None:
        self.cluster(id)
        del self._clusters[id]

    def new_proc(self, cluster: int) -> int:
        self.weigh(0, jobs=1)
        procs = self.cluster(cluster).procs
        procs.append({})
        return len(procs) - 1

    def set(self, cluster: int, proc: int, name: str, value: WireValue, is_trial: bool) -> None:
        if cluster not in self._clusters:
            selection = Selection([(cluster, max(proc, WHOLE_CLUSTER))])
            if not self.edit(selection, name, value, is_trial):
                raise Refusal(f"There is no job {cluster}.{proc}.", "not_found")
            return
        new = self._clusters[cluster]
        if not WHOLE_CLUSTER <= proc < len(new.procs):
            raise Refusal(f"Job {cluster}.{proc} was not begun in this transaction.", "not_found")
        # Clients say of every job what goes without saying, and the queue keeps less of jobs that are alike.
        if name != "ProcId" and (name, value, new.ad.get(name, IDLE)) != ("JobStatus", IDLE, IDLE):
            (new.ad if proc == WHOLE_CLUSTER else new.procs[proc])[name] = value

    def edit(self, selection: Selection, name: str, value: WireValue, is_trial: bool) -> int:
        """Try the edit now, and make it at the commit. Returns how many jobs it will change."""
        selection.access_point = self._call.target.name
        tried = self._call.session.call(EditJobs(selection, {name: value}, dry_run=True))
        if tried.denied and not tried.done:
            raise Refusal("Only a job's owner or an administrator may edit it.", "denied")
        if is_trial or not tried.done:
            return tried.done
        if self._edits and self._edits[-1].selection == selection:
            self._edits[-1].attributes[name] = value
        else:
            self._edits.append(EditJobs(selection, {name: value}))
        return tried.done

    def commit(self) -> list[str]:
        """Returns the pool's warnings."""
        if self.failure:
            raise self.failure
        session = self._call.session
        _, warnings = session.submit((id, new.ad, self._procs(id, new)) for id, new in self._clusters.items())
        for edit in self._edits:
            session.call(edit)
        return warnings

    def _procs(self, id: int, new: NewCluster) -> Iterator[WireAd]:
        _check_runnable(new.ad)
        for own in materialise(self._call.config, id, new.ad, new.digest, new.items) if new.digest else new.procs:
            _check_runnable(own)
            if new.digest:
                self.weigh(len(repr(own)), jobs=1)
            yield own


def _check_runnable(attributes: WireAd) -> None:
    if obstacle := obstacle_in(attributes):
        raise Refusal(f"{obstacle}.", "unsupported")
    if attributes.get("HoldReasonCode") == SPOOLING_INPUT:
        raise Refusal("The gateway moves no files. To spool, use Kuntur's own condor_submit.", "unsupported")
