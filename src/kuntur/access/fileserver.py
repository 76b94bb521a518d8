"""The file port: checks each ticket with the manager, and relays between the worker and the owner's helper."""

import asyncio
import hmac
import logging
import os
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import msgspec

from kuntur.access.accounts import Accounts
from kuntur.access.channels import Channels
from kuntur.access.spool import in_spool
from kuntur.access.tasks import ServeExchange
from kuntur.access.throttle import Throttle
from kuntur.access.uplink import Uplink
from kuntur.classad import ClassAd
from kuntur.daemon import Daemon
from kuntur.job_terms import HELD
from kuntur.protocol.access import CheckTicket, Grant
from kuntur.protocol.files import Exchange
from kuntur.protocol.message import PROTOCOL_VERSION, Refusal, Refused
from kuntur.protocol.spool import CheckSpoolTicket
from kuntur.queue.codes import SPOOLING_INPUT
from kuntur.transfer import wire
from kuntur.transfer.files import job_files
from kuntur.transfer.helpers import Helpers
from kuntur.transfer.line import BUFFER_BYTES, HelperCrashed, Line, notice_silent_loss, result_of
from kuntur.transfer.wire import Severed

_STRANGERS_PER_HOST = 256
_OPENING_SECONDS = 20
_STALL_SECONDS = 600
# Outputs that have crossed the network are worth keeping through a restart of the manager.
_MANAGER_SECONDS = 300
_GRANT_SECONDS = 2
_FROM_USERS = ("spool", "retrieve")
_INWARD = ("outputs", "checkpoint", "stream")
_log = logging.getLogger(__name__)


class _Permit:
    """What a ticket opens."""

    def __init__(self, grant: Grant, accounts: Accounts) -> None:
        self.ad = ad = ClassAd.from_wire(grant.job)
        cluster, proc = ad.integer("ClusterId"), ad.integer("ProcId")
        self.user = accounts.local_name(ad.string("User"))
        self.job = f"{cluster}.{proc}.{grant.node}"
        self.files = job_files(ad, grant.node, ad.string("ShouldTransferFiles", "NO").upper() != "NO")
        self.folder = os.fsencode(accounts.job_folder(self.user, cluster, proc))
        if "StageInStart" in ad:
            self.files = in_spool(self.files, self.folder)


class FileServer:
    def __init__(
        self, daemon: Daemon, uplink: Uplink, accounts: Accounts, helpers: Helpers, channels: Channels
    ) -> None:
        self._daemon = daemon
        self._uplink = uplink
        self._accounts = accounts
        self._helpers = helpers
        self._channels = channels
        self._secret = os.urandom(32)
        self._recent: dict[tuple[int, str, bool], _Permit] = {}
        self._strangers: Counter[str] = Counter()
        self._writing: dict[tuple[str, str], Line] = {}
        self._uploads, self._downloads = Throttle(), Throttle()
        self._throttles = dict.fromkeys(("inputs", "referenced", "retrieve"), self._uploads)
        self._throttles |= dict.fromkeys(("outputs", "checkpoint", "spool"), self._downloads)
        self._configure()
        daemon.on_reconfig(self._configure)

    async def open(self, listener: socket.socket) -> asyncio.Server:
        return await asyncio.start_server(
            self._attend,
            sock=listener,
            backlog=4096,
            ssl=self._daemon.server_tls,
            ssl_handshake_timeout=_OPENING_SECONDS,
            limit=BUFFER_BYTES,
        )

    def _configure(self) -> None:
        config = self._daemon.config
        self._uploads.set_limit(config.integer("MAX_CONCURRENT_UPLOADS"))
        self._downloads.set_limit(config.integer("MAX_CONCURRENT_DOWNLOADS"))
        self._limits = {way: config.expression(f"MAX_TRANSFER_{way.upper()}_MB") for way in ("Input", "Output")}

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        worker = Line(reader, writer)
        worker.patience, worker.limit = _OPENING_SECONDS, wire.MAX_NETWORK_FRAME_BYTES
        is_handed_on = False
        try:
            notice_silent_loss(writer)
            is_handed_on = await self._converse(worker)
        except (Severed, OSError) as error:
            _log.debug("A connection to the file port has ended: %s", error)
        finally:
            if not is_handed_on:
                writer.close()

    async def _converse(self, worker: Line) -> bool:
        """Serve exchanges until one is refused. Returns whether the connection has become a user's channel."""
        try:
            with self._as_stranger(worker):
                exchange = await _hear_opening(worker)
                if exchange.purpose == "channel":
                    return self._channels.arrive(exchange.ticket, worker)
                permit = await self._permit(exchange)
            worker.patience = _STALL_SECONDS
            while True:
                await self._serve(exchange, permit, worker)
                exchange = await _hear_opening(worker)
                permit = await self._permit(exchange)
        except HelperCrashed as crash:
            _log.error("A helper failed in attempt %d: %s", exchange.attempt, crash)
            await _refuse(worker, Refusal(f"the access point's helper failed: {crash.summary}"))
        except Refusal as refusal:
            _log.info("Refused the %s of attempt %d: %s", exchange.purpose, exchange.attempt, refusal)
            with self._as_stranger(worker):
                await _refuse(worker, refusal)
        return False

    @contextmanager
    def _as_stranger(self, worker: Line) -> Iterator[None]:
        """Count a connection that has shown no good ticket."""
        host = (worker.writer.get_extra_info("peername") or ("",))[0]
        self._strangers[host] += 1
        try:
            if self._strangers[host] > _STRANGERS_PER_HOST:
                raise Severed("its host has too many connections with no ticket")
            yield
        finally:
            self._strangers[host] -= 1
            if not self._strangers[host]:
                del self._strangers[host]

    async def _permit(self, exchange: Exchange) -> _Permit:
        if exchange.version != PROTOCOL_VERSION:
            raise Refusal(
                f"The access point speaks protocol {PROTOCOL_VERSION}, not {exchange.version}.", "unsupported"
            )
        key = exchange.attempt, exchange.ticket, exchange.purpose in _FROM_USERS
        # Outputs are checked again before they count, and a reference was offered after a check.
        if exchange.purpose in ("outputs", "referenced") and key in self._recent:
            return self._recent[key]
        permit = self._recent[key] = _Permit(await self._check(exchange), self._accounts)
        asyncio.get_running_loop().call_later(_GRANT_SECONDS, self._recent.pop, key, None)
        return permit

    async def _check(self, exchange: Exchange) -> Grant:
        is_user = exchange.purpose in _FROM_USERS
        question = CheckSpoolTicket(exchange.ticket) if is_user else CheckTicket(exchange.attempt, exchange.ticket)
        grant = await self._uplink.insist(question, _MANAGER_SECONDS)
        status = grant.job.get("JobStatus"), grant.job.get("HoldReasonCode")
        if exchange.purpose == "spool" and status != (HELD, SPOOLING_INPUT):
            raise Refusal("The job is not waiting for its input to be spooled.", "denied")
        if exchange.purpose == "chirp" and not ClassAd.from_wire(grant.job).boolean("WantIOProxy"):
            raise Refusal("The job has no want_io_proxy.", "denied")
        return grant

    async def _serve(self, exchange: Exchange, permit: _Permit, worker: Line) -> None:
        purpose = exchange.purpose
        most_bytes = self._most_bytes(permit.ad, "Output" if purpose in _INWARD else "Input")
        seal_key = hmac.digest(self._secret, exchange.ticket.encode(), "sha256")
        task = ServeExchange(purpose, permit.files, permit.job, permit.folder, most_bytes, seal_key)
        account = await self._accounts.account(permit.user)
        throttle = self._throttles.get(purpose)
        # A repeat ends the try before it, whose connection may be dead without our knowing.
        key = permit.job, purpose
        if purpose != "chirp" and (earlier := self._writing.get(key)):
            earlier.close()
        self._writing[key] = worker
        try:
            async with (
                throttle.place(permit.user) if throttle else nullcontext(),
                self._helpers.line(account) as helper,
            ):
                await helper.send(wire.TASK, wire.encode(task))
                await self._relay(exchange, worker, helper)
        finally:
            if self._writing.get(key) is worker:
                del self._writing[key]

    async def _relay(self, exchange: Exchange, worker: Line, helper: Line) -> None:
        if (await worker.relay_turn(helper))[0] != wire.OVER:
            raise Severed("the worker spoke out of turn")
        kind, payload = await helper.relay_turn(worker)
        if kind == wire.CONFIRM:
            await self._check(exchange)
            await helper.send(wire.CONFIRM)
            kind, payload = await helper.relay_turn(worker)
        result_of(*(await helper.receive() if kind == wire.OVER else (kind, payload)), type(None))

    def _most_bytes(self, ad: ClassAd, way: str) -> int:
        """The job's own limit if it has one, or else the site's; -1 for none."""
        attribute, site = f"MaxTransfer{way}MB", self._limits[way]
        limit = ad.evaluate(attribute) if attribute in ad else site.evaluate(ad) if site else -1
        return int(min(limit, 2**40) * 2**20) if isinstance(limit, (int, float)) and limit >= 0 else -1


async def _hear_opening(worker: Line) -> Exchange:
    kind, payload = await worker.receive()
    try:
        if kind == wire.OPEN:
            return msgspec.msgpack.decode(payload, type=Exchange)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Severed(f"an opening is malformed: {error}") from None
    raise Severed("an exchange did not begin with an opening")


async def _refuse(worker: Line, refusal: Refusal) -> None:
    """The worker reads only once its turn is over."""
    while worker.is_speaking:
        await worker.receive()
    await worker.send(wire.REFUSED, wire.encode(Refused(str(refusal), refusal.code)))
