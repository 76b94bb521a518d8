"""Lists of jobs: a search, and the holds by cause."""

import asyncio
import time

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.manager.finding import meeting_all
from kuntur.manager.web.census import JOB_STATES
from kuntur.manager.web.holds import MOST_CAUSES
from kuntur.manager.web.views.rows import ATTRIBUTES, Row, row_of
from kuntur.manager.web.views.visit import Facts, Visit, is_id
from kuntur.protocol.jobs import WHOLE_CLUSTER, QueryHistory, QueryJobs, Selection
from kuntur.protocol.message import Refusal

_ROWS = 50
_SEARCH_SECONDS = 1.0
_STATES = ("", "running", "idle", "held", "history")


async def search(visit: Visit) -> Facts:
    state = visit.choice("state", _STATES)
    facts: Facts = {"states": _STATES, "state": state, "q": visit.text("q"), "owner": visit.text("owner")}
    try:
        selection = await _selection(visit.text("q"), visit.text("owner"), state)
    except Refusal as refusal:
        return facts | {"mistake": str(refusal)}
    ads, cursor = await _find(visit, selection, state == "history")
    is_narrowed = selection.ids or selection.owners or selection.constraint
    may_act = ads and is_narrowed and state != "history" and not visit.viewer.refusal("WRITE")
    return facts | {
        "mistake": "",
        "rows": await _rows(ads),
        "next": ".".join(map(str, cursor or ())),
        "is_cut_short": bool(cursor) and len(ads) < _ROWS,
        "selection": _as_json(selection) if may_act else None,
    }


async def _selection(text: str, owner: str, state: str) -> Selection:
    in_state = " || ".join(f"JobStatus == {status}" for status in JOB_STATES.get(state, ()))
    if not is_id(text):
        return await meeting_all(None, owner, text, in_state)
    cluster, proc, *_ = *map(int, text.split(".")), WHOLE_CLUSTER
    return await meeting_all((cluster, proc), owner, in_state)


def _as_json(selection: Selection) -> Facts:
    return {name: getattr(selection, name) for name in selection.__struct_fields__}


async def _find(visit: Visit, selection: Selection, in_history: bool) -> tuple[list[WireAd], list[int] | None]:
    """A page of jobs, or those found in the time allowed, and where to go on from."""
    query = (QueryHistory if in_history else QueryJobs)(selection, ATTRIBUTES, cursor=visit.numbers("from") or None)
    ads: list[WireAd] = []
    deadline = time.monotonic() + _SEARCH_SECONDS
    while True:
        page = await visit.viewer.ask(query)
        ads += page.ads
        query.cursor = page.cursor
        if page.cursor is None or len(ads) >= _ROWS or time.monotonic() > deadline:
            break
    if in_history or len(ads) <= _ROWS:
        return ads, page.cursor
    following = ClassAd.from_wire(ads[_ROWS])
    return ads[:_ROWS], [following.integer("ClusterId"), following.integer("ProcId")]


async def _rows(ads: list[WireAd]) -> list[Row]:
    """Each may evaluate a user's costly expressions, so other work gets a turn between them."""
    rows = []
    for ad in ads:
        rows.append(row_of(ClassAd.from_wire(ad)))
        await asyncio.sleep(0)
    return rows


async def holds(visit: Visit) -> Facts:
    causes = await visit.observer.holds.causes(visit.viewer)
    return {"causes": causes, "most": MOST_CAUSES, "may_act": not visit.viewer.refusal("WRITE")}
