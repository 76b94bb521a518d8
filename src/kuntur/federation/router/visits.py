"""When each other system is next asked, and whether it answered the last time."""

import math
from dataclasses import dataclass

from kuntur.federation.router.sites import Site

_SOONEST = 0.25
_LONGEST_AFTER_TROUBLE = 120.0


@dataclass
class Contact:
    due: float = 0.0
    pause: float = _SOONEST
    is_visited: bool = False
    answered_at: float = -math.inf
    trouble: str = ""
    is_silent: bool = False


class Contacts(dict[Site, Contact]):
    """A queue is looked at soon after a change, and then less and less often."""

    def __missing__(self, site: Site) -> Contact:
        self[site] = contact = Contact()
        return contact

    def hurry(self, site: Site, now: float) -> None:
        contact = self[site]
        if not contact.trouble:
            contact.due, contact.pause = min(contact.due, now), _SOONEST

    def begin(self, site: Site) -> None:
        self[site].is_visited, self[site].due = True, math.inf

    def end(self, site: Site, has_answered: bool, trouble: str, period: float, now: float) -> None:
        contact = self[site]
        if has_answered:
            contact.answered_at = now
        longest = period if has_answered else min(6 * period, max(period, _LONGEST_AFTER_TROUBLE))
        contact.is_visited, contact.is_silent, contact.trouble = False, not has_answered, trouble
        contact.pause = min(contact.pause * (2 if trouble else 1.3), longest)
        contact.due = now + contact.pause if trouble else min(contact.due, now + contact.pause)
