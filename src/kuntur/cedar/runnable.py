"""HTCondor's clients build a job's ad themselves, so what Kuntur's condor_submit would refuse is found in the ad."""

from kuntur.classad import WireAd
from kuntur.protocol.message import Refusal
from kuntur.submit.commands import COMMANDS, REFUSED
from kuntur.submit.steps.program import RUNNABLE_UNIVERSES, UNIVERSES

_SPOOLING_INPUT = 16
_REFUSED = {command.attribute.lower(): name for name, command in COMMANDS.items() if command.support == REFUSED}
_UNIVERSE_NAMES: dict[object, str] = {number: name for name, number in UNIVERSES.items()}


def check_runnable(attributes: WireAd) -> None:
    for name, value in attributes.items():
        key = name.lower()
        if key == "jobuniverse" and (universe := _UNIVERSE_NAMES.get(value, value)) not in RUNNABLE_UNIVERSES:
            raise Refusal(f"Kuntur cannot run the {universe} universe.", "unsupported")
        if key in _REFUSED and value not in (False, "", ("undefined",)):
            problem = f"Kuntur does not support {_REFUSED[key]}, and without it the job would not do the same."
            raise Refusal(problem, "unsupported")
        if key == "holdreasoncode" and value == _SPOOLING_INPUT:
            raise Refusal("The gateway moves no files. To spool, use Kuntur's own condor_submit.", "unsupported")
