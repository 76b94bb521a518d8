"""The ads of slots and daemons. Each gives the gateway as its address."""

from collections.abc import Iterable, Iterator
from itertools import islice

from kuntur.cedar.call import Call, expression_in, limit_in, projection_in
from kuntur.cedar.locations import Target, identity_ad
from kuntur.classad import ClassAd, WireAd, is_true, parse, reads
from kuntur.protocol.admin import ListMachines
from kuntur.protocol.sharing import QueryAccounting
from kuntur.protocol.status import QueryStatus

_DAEMONS = {
    "machine": "STARTD",
    "startd": "STARTD",
    "scheduler": "SCHEDD",
    "submitter": "SCHEDD",
    "daemonmaster": "MASTER",
    "collector": "COLLECTOR",
    "negotiator": "NEGOTIATOR",
}
"""The types of ad that have an address, in lower case, and whose address that is."""
_EVERY_TYPE = (*_DAEMONS, "accounting")


def list_ads(call: Call) -> None:
    """The answer has no place for a refusal, which therefore ends the connection."""
    request = call.stream.receive().ad()
    types = request.string("TargetType").lower().replace("slot", "machine").replace(",", " ").split()
    for my_type in _EVERY_TYPE if types == ["any"] else dict.fromkeys(types):
        for ad in _matching(call, request, my_type):
            call.stream.add(1, ad)
    call.stream.send(0)


def _matching(call: Call, request: ClassAd, my_type: str) -> Iterator[WireAd]:
    def own(name: str) -> str:
        """A query for several types may have terms for each."""
        prefixes = ["machine", "slot"] if my_type == "machine" else [my_type]
        return next((prefix + name for prefix in prefixes if prefix + name in request), name)

    constraint, names = expression_in(request, own("Requirements")) or "true", projection_in(request, own("Projection"))
    if my_type == "machine":
        # There may be many of these, so the manager does the choosing.
        slots = call.session.ads(QueryStatus("slot", constraint, names and [*names, "Machine"]))
        ads: Iterable[WireAd] = (_located(call, my_type, slot) for slot in slots)
    else:
        ads = (_located(call, my_type, ad) for ad in _daemon_ads(call, my_type))
        ads = (ad for ad in ads if is_true(parse(constraint).evaluate(ClassAd.from_wire(ad))))
    return (_projected(ad, names) for ad in islice(ads, limit_in(request, own("LimitResults")) or None))


def _daemon_ads(call: Call, my_type: str) -> Iterable[WireAd]:
    session = call.session
    match my_type:
        case "scheduler":
            return session.ads(QueryStatus("access_point"))
        case "submitter":
            return session.ads(QueryStatus("submitter"))
        case "collector":
            return session.ads(QueryStatus("manager"))
        case "negotiator":
            return [identity_ad("Negotiator", str(ad["Machine"])) for ad in session.ads(QueryStatus("manager"))]
        case "daemonmaster":
            return [identity_ad("DaemonMaster", name) for name in session.call(ListMachines()).names]
        case "startd":
            machines = {str(slot.get("Machine")) for slot in session.ads(QueryStatus("slot", "", ["Machine"]))}
            return [identity_ad("StartD", machine) for machine in sorted(machines)]
        case "accounting":
            return session.call(QueryAccounting()).ads
    return []


def _located(call: Call, my_type: str, ad: WireAd) -> WireAd:
    if my_type not in _DAEMONS:
        return ad
    name = ad.get({"scheduler": "Name", "daemonmaster": "Name", "submitter": "ScheddName"}.get(my_type, "Machine"), "")
    address = Target(_DAEMONS[my_type], str(name)).address(call.port)
    holders = ["MyAddress", "ScheddIpAddr"] if _DAEMONS[my_type] == "SCHEDD" else ["MyAddress"]
    return ad | dict.fromkeys(holders, address)


def _projected(ad: WireAd, names: list[str] | None) -> WireAd:
    if names is None:
        return ad
    wanted = {name.lower() for name in names}
    if any(isinstance(value, tuple) for value in ad.values()):
        read = reads(ClassAd.from_wire(ad), names)
        if read.opaque:
            return ad
        wanted |= read.own
    return {name: value for name, value in ad.items() if name.lower() in wanted}
