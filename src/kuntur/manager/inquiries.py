"""Finding a reason takes long in a large pool, so it is done in slices."""

import asyncio
import time
from collections.abc import Callable

from kuntur.protocol.message import Refusal
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.why.answer import Answer, Inquiry

_SLICE_UNITS = 3000
_MOST_UNITS = 20_000_000


async def inquire(begin: Callable[[Budget, float], Inquiry[Answer]]) -> Answer:
    """Let the manager's other work go first after each slice."""
    budget, spent = Budget(_SLICE_UNITS), 0.0
    inquiry = begin(budget, time.time())
    try:
        while spent < _MOST_UNITS:
            next(inquiry)
            if budget.left <= 0:
                spent += _SLICE_UNITS - budget.left
                await asyncio.sleep(-budget.left * 1e-5)
                budget.refill(_SLICE_UNITS)
    except StopIteration as done:
        answer: Answer = done.value
        return answer
    raise Refusal("Its expressions cost too much to try on every slot. Simplify its requirements.")
