"""The manager's end of each access point's link."""

import logging

import msgspec

from kuntur.job_terms import GRID_UNIVERSE
from kuntur.manager.engine import Engine
from kuntur.manager.post import Post
from kuntur.protocol.access import AccessHello, Delivered, Undeliverable
from kuntur.protocol.link import Link
from kuntur.protocol.message import Message
from kuntur.protocol.supervision import GridJobsWait
from kuntur.queue.outbox import SITE, LogEvents

_log = logging.getLogger(__name__)


class AccessSession:
    def __init__(self, engine: Engine, post: Post, link: Link) -> None:
        self._engine = engine
        self._post = post
        self._link = link
        self._hello: AccessHello | None = None

    @property
    def name(self) -> str:
        return self._hello.name if self._hello else ""

    def hear(self, messages: list[Message]) -> None:
        for message in messages:
            if isinstance(message, AccessHello):
                self._greet(message)
            elif isinstance(message, Delivered):
                self._engine.pool.queue.changes.delivered += self._post.delivered(self.name, message.serials)
            elif isinstance(message, Undeliverable):
                self._hold_for_log(message)

    def _greet(self, hello: AccessHello) -> None:
        self._hello = hello
        self.announce()
        rival = self._post.links.get(hello.name)
        if rival is not self._link:
            if rival:
                rival.close()
            self._post.connect(hello.name, self._link)
            _log.info("The access point %s joined.", hello.name)
            clusters = self._engine.pool.queue.clusters.values()
            if any(each.universe == GRID_UNIVERSE and each.access_point == hello.name for each in clusters):
                self._link.send(GridJobsWait())

    def announce(self) -> None:
        if hello := self._hello:
            pool, config = self._engine.pool, msgspec.msgpack.decode(hello.config)
            pool.access_point_joined(hello.name, hello.files_at, config, hello.wants_every_departure)
            if fault := pool.access_points[hello.name].fault:
                _log.error("%s takes no submissions until its config is mended: %s", hello.name, fault)
            self._engine.wake()

    def _hold_for_log(self, trouble: Undeliverable) -> None:
        parcel, pool = self._post.parcel(self.name, trouble.serial), self._engine.pool
        if parcel is None:
            return
        self._post.failed(trouble.serial, trouble.reason)
        if isinstance(parcel, LogEvents) and parcel.owner != SITE and not self._engine.fault:
            pool.errands.hold_unlogged(parcel, trouble.reason, trouble.errno)
            self._engine.wake()

    def end(self) -> None:
        if self._post.links.get(self.name) is self._link:
            _log.info("The access point %s has gone.", self.name)
            del self._post.links[self.name]
