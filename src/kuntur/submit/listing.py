"""Job ads as condor_submit prints them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.submit.context import ClusterPlan

_ON_DEMAND = ("JobMaterializeLimit", "JobMaterializeMaxIdle")


def _lines(ad: WireAd) -> list[str]:
    return [name + ClassAd.from_wire({"x": ad[name]}).to_text()[1:] for name in sorted(ad, key=str.lower)]


def _listed_jobs(plan: ClusterPlan) -> Iterator[tuple[int, WireAd]]:
    """HTCondor makes the jobs of a cluster with max_idle or max_materialize later, so it lists none of them."""
    return enumerate(() if any(name in plan.ad for name in _ON_DEMAND) else plan.procs)


def whole_ads(plans: Iterable[ClusterPlan]) -> Iterator[str]:
    gap = ""
    for plan in plans:
        for number, proc in _listed_jobs(plan):
            yield gap + "".join(_lines({**plan.ad, **proc, "ProcId": number}))
            gap = "\n"


def verbose_listing(plans: Iterable[ClusterPlan]) -> Iterator[str]:
    for plan in plans:
        for number, proc in enumerate(plan.procs):
            yield f"\n** Proc {plan.cluster}.{number}:\n" + "".join(_lines({**plan.ad, **proc, "ProcId": number}))
    yield "\n"


def differences(plans: Iterable[ClusterPlan], after_each: str = "") -> Iterator[str]:
    """Each cluster's ad, and then what each of its jobs has of its own."""
    for plan in plans:
        shared = {name: value for name, value in plan.ad.items() if name not in ("ClusterId", "JobStatus")}
        yield f"\nClusterId={plan.cluster}\n{_tight(shared)}"
        for number, proc in _listed_jobs(plan):
            own = _tight({"JobStatus": plan.ad["JobStatus"], **proc})
            yield "\n" * (number > 0) + f"ProcId={number}\n{own}{after_each}"


def _tight(ad: WireAd) -> str:
    return "".join(line.replace(" = ", "=", 1) for line in _lines(ad))
