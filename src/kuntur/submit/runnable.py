"""What condor_submit would refuse, found in an ad that something else has built."""

from kuntur.classad import WireAd
from kuntur.job_terms import GRID_UNIVERSE
from kuntur.submit.commands import COMMANDS, REFUSED
from kuntur.submit.grid_resource import BadResource, parse_resource
from kuntur.submit.steps.program import KNOWN_UNIVERSES, RUNNABLE_UNIVERSES

_REFUSED = {command.attribute.lower(): name for name, command in COMMANDS.items() if command.support == REFUSED}
_UNIVERSE_NAMES: dict[object, str] = {number: name for name, number in KNOWN_UNIVERSES.items()}


def obstacle_in(attributes: WireAd) -> str:
    """Why the job cannot run as it asks, as a clause; or nothing."""
    for name, value in attributes.items():
        key = name.lower()
        if key == "jobuniverse" and (universe := _UNIVERSE_NAMES.get(value, value)) not in RUNNABLE_UNIVERSES:
            return f"Kuntur cannot run the {universe} universe"
        if key == "gridresource" and attributes.get("JobUniverse") == GRID_UNIVERSE and isinstance(value, str):
            try:
                parse_resource(value)
            except BadResource as error:
                return str(error).rstrip(".")
        if key in _REFUSED and value not in (False, "", ("undefined",)):
            return f"Kuntur does not support {_REFUSED[key]}, and without it the job would not do the same"
    return ""
