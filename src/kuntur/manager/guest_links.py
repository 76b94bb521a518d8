"""The manager's end of the link from another pool's access point, whose jobs are guests here."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from kuntur.errors import KunturError
from kuntur.manager.engine import ticks
from kuntur.manager.inquiries import inquire
from kuntur.pool.guests import Guests, Home, Stay
from kuntur.pool.guests.homes import AskRenewal, GuestNews, TakeGuest, Word
from kuntur.protocol import away, work
from kuntur.protocol.flock import GuestsHere, HomeHello
from kuntur.protocol.inside import JobRequest
from kuntur.protocol.link import Link
from kuntur.protocol.message import Caller, Done, Message, Refusal, Request
from kuntur.protocol.supervision import Dismissed
from kuntur.queue.attributes import LONGEST_REASON, Rejected
from kuntur.scheduler.why.idle import why_idle

if TYPE_CHECKING:
    from kuntur.manager.manager import Manager

_LONGEST_HELLO = 2**16
_LONGEST_NAME = 300
_log = logging.getLogger(__name__)


class HomeSession:
    def __init__(self, manager: "Manager", link: Link) -> None:
        self._manager = manager
        self._link = link
        self._name = ""

    @property
    def _guests(self) -> Guests:
        return self._manager.pool.guests

    @property
    def _home(self) -> Home | None:
        return self._guests.homes.get(self._name) if self._manager.homes.get(self._name) is self._link else None

    def _hear(self, messages: list[Message]) -> None:
        now = time.time()
        try:
            self._manager.check_store()
            for message in messages:
                if isinstance(message, HomeHello) and not self._name:
                    self._greet(message, now)
                elif home := self._home:
                    self._take(home, message, now)
        except KunturError as error:
            _log.warning("The guests of %s are turned away. %s", self._link.peer.identity, error)
            self._link.send(Dismissed(str(error)))
            self._link.close()
        self._manager.engine.wake()

    def _greet(self, hello: HomeHello, now: float) -> None:
        manager, identity = self._manager, self._link.peer.identity
        if not (manager.daemon.is_shared or self._guests.lobby.runs_as_owner):
            raise Refusal(
                "This is a personal pool, where a guest would run as its owner. Set FLOCK_RUN_AS_OWNER there."
            )
        names = hello.access_point + hello.pool
        if len(hello.authority) > _LONGEST_HELLO or len(names) > _LONGEST_NAME or not names.isprintable():
            raise Refusal("The name or the certificate of the access point is malformed.")
        self._name = f"{identity} {hello.pool} {hello.access_point}"
        if rival := manager.homes.get(self._name):
            rival.close()
        manager.homes[self._name] = self._link
        domain = identity.rpartition("@")[2]
        home = self._guests.home_joined(self._name, hello.access_point, domain, hello.authority, now)
        # It is committed before any guest starts, as are all changes before the next word to a home.
        instance = manager.pool.records("pool").setdefault("instance", secrets.token_hex(8))
        self._link.send(GuestsHere(instance, list(self._guests.stays.of_home[home]), now))
        _log.info("%s flocks here as %s, from %s.", hello.access_point, identity, self._link.peer.address)

    def _take(self, home: Home, message: Message, now: float) -> None:
        lobby, stays = self._guests.lobby, self._guests.stays
        here = stays.of_home[home]
        match message:
            case away.Offer(cluster, proc, owner):
                try:
                    job = lobby.job_of(home, owner, lobby.admit(home, owner, message.shared, message.own), now)
                except Rejected as rejection:
                    _log.warning("Job %d.%d of %s is no guest. %s", cluster, proc, home.access_point, rejection)
                else:
                    lobby.offer(home, (cluster, proc), message.serial, job, now)
            case away.Retract(cluster, proc):
                lobby.retract(home, (cluster, proc), now)
            case work.Start():
                order = message.lease, message.ticket, message.files_at
                self._guests.start(home, message.attempt, message.shared, message.own, *order, now, ticks())
            case work.Renewed(asked_at) if asked_at <= ticks():
                home.renewed_at = max(home.renewed_at, asked_at)
            case work.Stored(attempts):
                for stay in filter(None, map(here.get, attempts)):
                    stays.forget(stay)
            case work.Stop(attempt, mode, reason, code) if attempt in here:
                stays.stop(here[attempt], mode, reason.replace("\0", "")[:LONGEST_REASON], code)
            case work.Pause(attempt, is_paused) if attempt in here:
                stays.pause(here[attempt], is_paused)
            case work.DialChannel(attempt) if attempt in here:
                self._dial(here[attempt], message)

    def _dial(self, stay: Stay, dial: work.DialChannel) -> None:
        if link := self._manager.workers.get(stay.attempt.worker):
            dial.attempt = stay.attempt.id
            link.send(dial)

    def _check_channel(self, stay: Stay | None) -> Done:
        if stay is None:
            raise Refusal("The job no longer runs in the pool that it flocked to.", "unavailable")
        if stay.attempt.worker not in self._manager.workers:
            problem = f"{stay.attempt.worker}, which runs the job, is out of its pool's reach."
            raise Refusal(f"{problem} Try again in a moment.", "unavailable")
        return Done()

    async def _answer(self, _: Caller | None, request: Request[Any]) -> Message:
        home, lobby = self._home, self._guests.lobby
        if isinstance(request, away.CheckChannel) and home:
            return self._check_channel(self._guests.stays.of_home[home].get(request.attempt))
        if not (isinstance(request, away.AskProspects) and home):
            raise Refusal("A flocking token allows nothing but sending guests.", "denied")
        offer, now = request.job, time.time()
        job = lobby.job_of(home, offer.owner, lobby.admit(home, offer.owner, offer.shared, offer.own), now)
        job = lobby.offered(home, (offer.cluster, offer.proc)) or job
        answer = await inquire(partial(why_idle, self._manager.pool.scheduler.state, job))
        return away.Prospects([away.Visit("", answer.lines)])

    async def attend(self) -> None:
        try:
            await self._link.serve(self._hear, self._answer)
        finally:
            if self._manager.homes.get(self._name) is self._link:
                del self._manager.homes[self._name]
                self._guests.home_left(self._name, time.time())
                self._manager.engine.wake()


async def ask_home(manager: "Manager", request: JobRequest[Any]) -> Message:
    """What a guest asks of its queue is for its own pool to answer, which also checks the ticket."""
    stay = manager.pool.guests.stays[request.attempt]
    if (link := manager.homes.get(stay.home.name)) is None:
        raise Refusal(f"{stay.home.access_point}, the job's home, is out of reach.", "unavailable")
    request.attempt = stay.record.home_attempt
    reply: Message = await link.ask(request)
    return reply


def deeds_for_homes(words: dict[str, list[Word]], links: dict[str, Link]) -> Iterator[Callable[[], None]]:
    for name, said in words.items():
        if link := links.get(name):
            yield from (partial(link.send, message) for word in said for message in _messages(word))


def _messages(word: Word) -> Iterator[Message]:
    match word:
        case AskRenewal():
            yield work.Renew(word.asked_at)
        case TakeGuest():
            place = word.slot_name, True, word.slot, word.resources, word.address
            yield away.Take(word.cluster, word.proc, *place, word.serial)
        case GuestNews(attempt):
            if word.began_at:
                yield work.Accepted(attempt, word.began_at)
            if word.executed_at:
                yield work.Executing(attempt, word.executed_at, word.scratch)
            if word.progress:
                yield work.Progress(attempt, word.progress)
            if word.outcome:
                yield work.Ended(attempt, word.outcome)
            elif word.paused:
                yield work.Paused(attempt, *word.paused)
