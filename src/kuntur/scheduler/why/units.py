"""Why no GPU, or other named unit, meets what a job requires of it."""

import re

from kuntur.classad import ClassAd, Expr, unparse
from kuntur.classad.nodes import Reference, walk
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.why.answer import Inquiry, listed, quoted
from kuntur.slots.slot import unit_attribute


def resource_chosen_by(clause: Expr) -> str:
    """GPUs, for the clause that `require_gpus` adds. Empty for any other."""
    found = re.match(r"\(?countMatches\(MY\.Require(\w+),", str(clause), re.IGNORECASE)
    return found[1] if found else ""


def units_on_offer(resource: str, job: ClassAd, berths: list[Berth], now: float) -> Inquiry[tuple[str, str]]:
    """What the units have in place of what the job wants, and what to do about it."""
    wanted, command = job.get(f"Require{resource}"), resource.lower()
    nodes = walk(wanted.node) if isinstance(wanted, Expr) else ()
    names = {node.key: node.name for node in nodes if isinstance(node, Reference) and node.key not in job}
    values: dict[str, dict[str, None]] = {key: {} for key in names}
    most = 0
    for berth in berths:
        units = next((units for name, units in berth.slot.spec.units.items() if name.lower() == command), [])
        most = max(most, len(units))
        for unit in units:
            properties = berth.slot.ad.evaluate(unit_attribute(resource, unit), None, now)
            for key in names:
                if isinstance(properties, ClassAd) and (value := properties.get(key)) is not None:
                    values[key][quoted(unparse(value))] = None
            yield
    count = job.integer(f"Request{resource}", now=now)
    if not most:
        return f"No slot has {resource} at all.", f"Drop request_{command}, or ask for a machine that has {resource}."
    if count > most:
        return f"The job asks for {count} {resource}, and no slot has more than {most}.", f"Lower request_{command}."
    offers = [
        f"The values of {name} on offer are {listed(list(values[key]))}." if values[key] else f"None has {name}."
        for key, name in list(names.items())[:4]
    ]
    line = " ".join([f"The job asks for {count} of the {resource} that meet {quoted(wanted)}.", *offers])
    return line, f"Correct or loosen require_{command}{' or the gpus_* commands' * (command == 'gpus')}."
