"""Late materialisation. The client sends the first job's ad, the lines that differ from job to job, and the items.

Kuntur queues every job at once, so they are all made here, by the submit language.
"""

import re
import time
from collections.abc import Iterator

from kuntur.classad import ClassAd, WireAd
from kuntur.config import Config
from kuntur.job_terms import HELD
from kuntur.protocol.message import Refusal
from kuntur.queue.codes import SUBMITTED_ON_HOLD
from kuntur.submit.argv import job_environment
from kuntur.submit.commands import COMMANDS
from kuntur.submit.context import ClusterPlan, Context
from kuntur.submit.description import Description
from kuntur.submit.statement import QueueStatement, queue_arguments
from kuntur.system_calls import memory_file

ITEMS_NAME = "items"
"""What the client is told that its items are saved as. It ends its queue statement with that name."""

_SETTINGS = {"SUBMIT_ALLOW_GETENV": "true", "SUBMIT_SKIP_FILECHECKS": "true"}
# The digest leaves these out if they are the same for all jobs, yet the meaning of other lines depends on them.
_CONTEXT = (
    *("universe", "executable", "initialdir", "transfer_executable", "machine_count"),
    *("should_transfer_files", "when_to_transfer_output", "accounting_group", "accounting_group_user"),
)


def materialise(config: Config, cluster: int, shared: WireAd, digest: str, items: bytes) -> Iterator[WireAd]:
    """What each job has that `shared` lacks."""
    lines, _, last = digest.rstrip().rpartition("\n")
    statement = (queue_arguments(last) or "").removesuffix(ITEMS_NAME if items else "")
    ad = ClassAd.from_wire(shared)
    status: WireAd = {"JobStatus": HELD} if ad.integer("HoldReasonCode") == SUBMITTED_ON_HOLD else {}
    with open(memory_file(ITEMS_NAME), "wb") as file:
        file.write(items)
        file.flush()
        source = f"/proc/self/fd/{file.fileno()}" if items else ""
        # The client's ad is that of the first item, even if a slice leaves that one out.
        model = _plan(config, cluster, ad, lines, re.sub(r"\[.*\]", "", statement) + source).ad
        plan = _plan(config, cluster, ad, lines, statement + source)
        first = {name: value for name, value in plan.ad.items() if model.get(name) != value}
        count = 0
        for count, own in enumerate(plan.procs, 1):  # noqa: B007
            # The client has worked out the requirements, for the whole cluster.
            yield status | {name: value for name, value in (first | own).items() if name != "Requirements"}
    parsed = QueueStatement(statement + source)
    if count != len(range(items.count(b"\n") or 1)[parsed.slice]) * max(parsed.count, 1):
        raise Refusal("An item is blank or ends with a backslash. Submit it without max_idle and max_materialize.")


def _plan(config: Config, cluster: int, ad: ClassAd, lines: str, queue: str) -> ClusterPlan:
    folder = re.search(r"(?im)^FACTORY\.Iwd=(.*)$", lines)
    context = Context(
        config.for_subsystem("SUBMIT").with_values(_SETTINGS),
        ad.string("Owner"),
        folder[1] if folder else ad.string("Iwd"),
        job_environment(ad),
        ad.integer("QDate", int(time.time())),
        lambda: cluster,
        check_files=False,
    )
    # With getenv, an environment that varies still has what the client copied from its own.
    before = ["getenv = true", *_context_lines(ad)]
    plan = next(Description.from_text(lines, "the submit digest", before=before, queue=queue).clusters(context), None)
    if plan is None:
        raise Refusal("The queue statement has no items.")
    return plan


def _context_lines(ad: ClassAd) -> Iterator[str]:
    for name in _CONTEXT:
        attribute = next(command for command in COMMANDS.values() if name in command.spellings).attribute
        if isinstance(value := ad.get(attribute), str | int):
            yield f"{name} = {str(value).replace('$', '$(DOLLAR)')}"
