"""The pool as a whole, and its machines."""

import time

from kuntur.manager.web.census import MACHINE_STATES, MachineFacts
from kuntur.manager.web.samples import SPANS
from kuntur.manager.web.views.visit import Facts, Visit
from kuntur.protocol.message import Refusal
from kuntur.protocol.sharing import ExplainMachine

_COLOURS = 8
_SHARES_SHOWN = 12
_TILES_IN_OVERVIEW = 240
_TILES = 2000


async def overview(visit: Visit) -> Facts:
    span, by = visit.choice("span", SPANS), visit.choice("by", ("user", "group"))
    census = await visit.observer.census()
    visit.observer.sample()
    capacity, series = visit.observer.samples.series(span, by, time.time(), _COLOURS - 1)
    return {
        "census": census,
        "fault": visit.manager.engine.fault,
        "spans": SPANS,
        "span": span,
        "by": by,
        "capacity": capacity,
        "series": series,
        "shares_shown": _SHARES_SHOWN,
        "states": MACHINE_STATES,
        "tiles": _worst(census.machines, _TILES_IN_OVERVIEW),
    }


async def machines(visit: Visit) -> Facts:
    state, name = visit.choice("state", ("", *MACHINE_STATES)), visit.text("name")
    census = await visit.observer.census()
    found = [each for each in census.machines if state in ("", each.state) and name.lower() in each.name.lower()]
    chosen = {"state": state, "name": name, "found": len(found), "tiles": _worst(found, _TILES)}
    return {"census": census, "states": MACHINE_STATES, **chosen}


def _worst(machines: list[MachineFacts], most: int) -> list[MachineFacts]:
    """Those in trouble first, so that they are never the ones left out. A machine does not move as its load changes."""
    return sorted(machines, key=lambda machine: not machine.trouble)[:most]


async def machine(visit: Visit) -> Facts:
    name, census = visit.text("name"), await visit.observer.census()
    found = next((each for each in census.machines if each.name == name), None)
    if found is None:
        raise Refusal(f"No machine named {name!r} is in the pool.", "not_found")
    why = None if found.state == "lost" else await visit.viewer.ask(ExplainMachine(name))
    return {"machine": found, "why": why}
