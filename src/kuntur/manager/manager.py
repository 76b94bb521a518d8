"""What joins the manager's links and requests to its core."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from kuntur.config.user_maps import load_user_maps
from kuntur.daemon import Daemon
from kuntur.manager.access_links import AccessSession
from kuntur.manager.authority import Authority
from kuntur.manager.engine import Engine
from kuntur.manager.guest_links import HomeSession, ask_home, deeds_for_homes
from kuntur.manager.post import Post
from kuntur.manager.worker_links import WorkerSession
from kuntur.manager.worker_orders import WorkerOrders
from kuntur.pool.core import Pool
from kuntur.pool.orders import Order
from kuntur.protocol.inside import JobRequest
from kuntur.protocol.link import Link
from kuntur.protocol.message import Caller, Message, Refusal, Request
from kuntur.queue.attributes import Rejected
from kuntur.queue.outbox import AnyParcel
from kuntur.store.store import Store

Asked = TypeVar("Asked", bound=Request[Any])
Handler = Callable[["Manager", Caller, Asked], Awaitable[Message]]

HANDLERS: dict[type[Request[Any]], Handler[Any]] = {}
_CHANGE_NOTHING = ("READ", "DAEMON")


def handles(kind: type[Asked]) -> Callable[[Handler[Asked]], Handler[Asked]]:
    """Register the answer to a request. The caller's permission is checked first; the reply waits for the commit."""

    def register(handler: Handler[Asked]) -> Handler[Asked]:
        HANDLERS[kind] = handler
        return handler

    return register


class Manager:
    def __init__(self, daemon: Daemon, store: Store) -> None:
        self.daemon = daemon
        self.store = store
        self.started_at = time.time()
        self.workers: dict[str, Link] = {}
        self._worker_orders = WorkerOrders(self.workers)
        self.homes: dict[str, Link] = {}
        """The access points of other pools that flock here."""
        self.post = Post()
        self._access_sessions: set[AccessSession] = set()
        load_user_maps(daemon.config)
        self.engine = Engine(lambda: daemon.config, store, self)
        self.authority = Authority(daemon, self)
        daemon.on_reconfig(self._reconfigure)

    @property
    def pool(self) -> Pool:
        """Do not keep it across an `await`: after a failed commit, it is replaced."""
        return self.engine.pool

    def _reconfigure(self) -> None:
        load_user_maps(self.daemon.config)
        self.pool.reconfigure(self.daemon.config, time.time())
        self.engine.wake()

    def address(self, orders: list[Order], parcels: list[AnyParcel]) -> Callable[[], None]:
        deeds = self._worker_orders.deeds_for(orders, self.pool.is_filling_slots)
        if self.homes:
            deeds += deeds_for_homes(self.pool.guests.take_words(), self.homes)

        def send() -> None:
            for deed in deeds:
                deed()
            self.post.add(parcels)

        return send

    def start_over(self, parcels: list[AnyParcel]) -> None:
        self.post.start_over(parcels)
        for links in (self.workers, self.homes):
            for link in links.values():
                link.close()
            links.clear()
        for session in self._access_sessions:
            session.announce()

    async def attend(self, link: Link) -> None:
        """Serve a daemon that has proved who it is, until its link closes."""
        if link.peer.kind == "home":
            await HomeSession(self, link).attend()
            return
        session: WorkerSession | AccessSession
        if link.peer.kind == "access":
            self._access_sessions.add(session := AccessSession(self.engine, self.post, link))
        else:
            session = WorkerSession(self.engine, self.workers, link)

        async def answer(caller: Caller | None, request: Request[Any]) -> Message:
            access_point = session.name if isinstance(session, AccessSession) else ""
            return await self.answer(caller or Caller(link.peer.identity, access_point), request)

        try:
            await link.serve(session.hear, answer)
        finally:
            session.end()
            self._worker_orders.forget(link)
            self._access_sessions -= {session}

    async def answer(self, caller: Caller, request: Request[Any]) -> Message:
        if type(request) not in HANDLERS:
            raise Refusal(f"The manager does not answer {type(request).__name__}.", "unsupported")
        self.authority.check(caller, request.needs)
        if request.needs not in _CHANGE_NOTHING:
            self.check_store()
        if isinstance(request, JobRequest) and request.attempt in self.pool.guests.stays:
            return await ask_home(self, request)
        try:
            reply = await HANDLERS[type(request)](self, caller, request)
        except Rejected as rejection:
            raise Refusal(str(rejection), rejection.code) from None
        await self.engine.committed()
        if not self.engine.is_leading:
            raise Refusal("This manager has lost touch with its store. Try again in a moment.", "unavailable")
        return reply

    def check_store(self) -> None:
        if self.engine.fault:
            raise self.engine.refusal()

    async def breathe(self) -> None:
        """Between the slices of a long change: commit, and give all other work its turn."""
        await self.engine.committed()
        self.check_store()
