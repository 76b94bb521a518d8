"""Why a job got the slot that it did."""

import msgspec

from kuntur.classad import ClassAd
from kuntur.job_terms import PARALLEL_UNIVERSE
from kuntur.scheduler.starter import PLACEMENT
from kuntur.scheduler.why.answer import figure

_CRITERIA = ("NEGOTIATOR_PRE_JOB_RANK", "Rank", "NEGOTIATOR_POST_JOB_RANK", "free cores", "free memory")
_KEYS = ("slot", "pre_job_rank", "job_rank", "post_job_rank", "free_cpus", "free_memory")
_RANKS = 3

_Row = tuple[str, float | None, float | None, float | None, float, float]
"""JSON has no infinity, so a rank that was infinite reads as None."""


def why_there(job: ClassAd) -> tuple[list[str], dict[str, object]]:
    """Lines and facts, from what was recorded when the job was matched."""
    try:
        rows = msgspec.json.decode(job.string(PLACEMENT), type=list[_Row])
    except msgspec.DecodeError:
        rows = []
    if not rows:
        return [], {}
    if job.get("JobUniverse") == PARALLEL_UNIVERSE:
        decider, line = "packing", "Its slots were ranked once and filled in this order, by rank and then by packing:"
    elif len(rows) == 1:
        decider, line = "only_slot", f"{rows[0][0]} was the only slot with room for it."
    else:
        decider, line = _decider(rows[0], rows[1])
    facts: dict[str, object] = {"decided_by": decider, "ranks": [dict(zip(_KEYS, row, strict=True)) for row in rows]}
    return [line, *_table(rows)], facts


def _decider(chosen: _Row, next_best: _Row) -> tuple[str, str]:
    over = f"{chosen[0]} over {next_best[0]}"
    for index, name in enumerate(_CRITERIA):
        won, lost = chosen[index + 1], next_best[index + 1]
        if won != lost and index < _RANKS:
            tie = ("", ", after a tie on the pre-rank", ", after ties on the pre-rank and the job's Rank")[index]
            return name, "The job's " * (name == "Rank") + f"{name} chose {over}{tie}."
        if won != lost:
            less = "fewer" if index == _RANKS else "less"
            return "best_fit", f"The three ranks tied. Best fit chose {over}, as it had {less} {name}."
    return "name", f"The three ranks and the fit tied. The order of machine names and slot numbers chose {over}."


def _table(rows: list[_Row]) -> list[str]:
    width = max(len(row[0]) for row in rows)
    cells = [("Slot", "Pre-rank", "Job's Rank", "Post-rank")]
    for name, pre, own, post, _, _ in rows:
        cells.append((name, _rank(pre), _rank(own), _rank(post)))
    return [f"  {name:<{width}}  {pre:>12}  {own:>12}  {post:>12}" for name, pre, own, post in cells]


def _rank(value: float | None) -> str:
    return "infinite" if value is None else figure(value) if value == round(value, 2) else f"{value:.8g}"
