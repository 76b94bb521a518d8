"""The commands that the gateway answers, by HTCondor's numbers."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kuntur.cedar import actions, collector, listings, masters, negotiator, queue_calls
from kuntur.cedar.call import Call
from kuntur.cedar.handshake import RESCHEDULE


class Command(NamedTuple):
    serve: Callable[[Call], None]
    needs: str
    """The pool checks each request. It is also asked beforehand, as many commands have no answer to refuse in."""
    is_for_master: bool = False


def _nothing(call: Call) -> None:
    """Kuntur looks for matches at every change, unasked."""


def _account(serve: Callable[[Call], None]) -> Command:
    return Command(serve, "ADMINISTRATOR")


def _order(serve: Callable[[Call], None]) -> Command:
    return Command(serve, "ADMINISTRATOR", is_for_master=True)


# Slots, schedds, masters, submitters, collectors, any, negotiators, several, generic and accounting.
_AD_QUERIES = (5, 6, 7, 12, 20, 48, 50, 53, 74, 78)

COMMANDS = {
    **dict.fromkeys(_AD_QUERIES, Command(collector.list_ads, "READ")),
    RESCHEDULE: Command(_nothing, "WRITE"),
    478: Command(actions.act_on_jobs, "WRITE"),
    515: Command(listings.list_history, "READ"),
    516: Command(listings.list_jobs, "READ"),
    519: Command(listings.list_jobs, "READ"),
    1112: Command(queue_calls.change_queue, "WRITE"),
    451: Command(partial(negotiator.list_priorities, rolls_up=False), "READ"),
    514: Command(partial(negotiator.list_priorities, rolls_up=True), "READ"),
    463: Command(negotiator.list_resources, "READ"),
    459: _account(negotiator.set_factor),
    449: _account(partial(negotiator.set_real, setting="priority")),
    494: _account(partial(negotiator.set_real, setting="usage")),
    495: _account(partial(negotiator.set_integer, setting="begin")),
    496: _account(partial(negotiator.set_integer, setting="last")),
    525: _account(partial(negotiator.set_integer, setting="ceiling")),
    530: _account(partial(negotiator.set_integer, setting="floor")),
    458: _account(partial(negotiator.clear, setting="reset")),
    482: _account(partial(negotiator.clear, setting="delete")),
    460: _account(negotiator.reset_all),
    60004: _order(masters.reconfigure),
    60012: _order(masters.reconfigure),
    60005: _order(partial(masters.stop_addressee, mode="graceful")),
    60006: _order(partial(masters.stop_addressee, mode="fast")),
    60015: _order(partial(masters.stop_addressee, mode="peaceful")),
    454: _order(partial(masters.switch_all, action="off")),
    461: _order(partial(masters.switch_all, action="off", mode="fast")),
    484: _order(partial(masters.switch_all, action="off", mode="peaceful")),
    467: _order(partial(masters.switch_named, action="off")),
    468: _order(partial(masters.switch_named, action="off", mode="fast")),
    483: _order(partial(masters.switch_named, action="off", mode="peaceful")),
    469: _order(partial(masters.switch_named, action="on")),
}
