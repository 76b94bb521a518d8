"""Showing and setting users' priorities."""

from typing import Literal

from kuntur.cedar.call import Call
from kuntur.classad import WireAd
from kuntur.protocol.message import Refusal
from kuntur.protocol.sharing import ChangeAccount, QueryAccounting, QueryResources, ResetUsage


def _numbered(ads: list[WireAd]) -> WireAd:
    return {f"{name}{number}": value for number, ad in enumerate(ads, 1) for name, value in ad.items()}


def list_priorities(call: Call, rolls_up: bool) -> None:
    accounts = call.session.call(QueryAccounting(rolls_up)).ads
    shared: WireAd = {"NumSubmittors": len(accounts), "LastUpdate": accounts[0]["LastUpdate"]}
    own = [{name: value for name, value in ad.items() if name not in ("MyType", "LastUpdate")} for ad in accounts]
    call.stream.send(shared | _numbered(own), has_types=False)


def list_resources(call: Call) -> None:
    slots = call.session.call(QueryResources(call.stream.receive().string())).slots
    call.stream.send(_numbered([{"Name": name, "StartTime": int(since)} for name, since in slots]), has_types=False)


def set_factor(call: Call) -> None:
    """The one change that is answered."""
    request = call.stream.receive()
    try:
        call.session.call(ChangeAccount(request.string(), "factor", request.real()))
    except Refusal as refusal:
        call.stream.send(call.error_ad(refusal))
    else:
        call.stream.send({"ErrorCode": 0})


def set_real(call: Call, setting: Literal["priority", "usage"]) -> None:
    request = call.stream.receive()
    call.session.call(ChangeAccount(request.string(), setting, request.real()))


def set_integer(call: Call, setting: Literal["floor", "ceiling", "begin", "last"]) -> None:
    request = call.stream.receive()
    call.session.call(ChangeAccount(request.string(), setting, request.integer()))


def clear(call: Call, setting: Literal["reset", "delete"]) -> None:
    call.session.call(ChangeAccount(call.stream.receive().string(), setting))


def reset_all(call: Call) -> None:
    call.session.call(ResetUsage())
