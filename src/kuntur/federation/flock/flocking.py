"""The flocking daemon: a bridge to each pool of FLOCK_TO, and one link that says how a job fares at them all."""

import asyncio
import time
from typing import Any

from kuntur.classad import ClassAd, is_true, parse
from kuntur.daemon import Daemon
from kuntur.federation.flock.bridge import Bridge
from kuntur.federation.flock.hosts import hosts_of
from kuntur.federation.job_values import values_read
from kuntur.job_terms import VANILLA_UNIVERSE
from kuntur.protocol import away, work
from kuntur.protocol.link import Link
from kuntur.protocol.message import Caller, Refusal, Request

_ANSWER_SECONDS = 10.0


class Flocking:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._bridges: dict[str, Bridge] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._group = asyncio.TaskGroup()
        self._is_ready = False

    async def run(self) -> None:
        async with self._group:
            self._reconfigure()
            self._daemon.on_reconfig(self._reconfigure)
            explaining = self._group.create_task(self._daemon.stay_connected(self._explain))
            await self._daemon.stopped()
            for task in (explaining, *self._running.values()):
                task.cancel()

    def _reconfigure(self) -> None:
        hosts, former = hosts_of(self._daemon.config), self._bridges
        for name in former.keys() - hosts.keys():
            self._running.pop(name).cancel()
        self._bridges = {
            name: former.get(name) or Bridge(self._daemon, hosts[name], self._twin_of, self._report) for name in hosts
        }
        for name, bridge in self._bridges.items():
            bridge.change(hosts[name])
            if name not in self._running:
                self._running[name] = self._group.create_task(bridge.run())
        self._report()

    def _report(self) -> None:
        """`kuntur status` shows this beside the daemon."""
        if self._is_ready:
            down = [(name, bridge.trouble) for name, bridge in self._bridges.items() if not bridge.instance]
            self._daemon.ready(" ".join(f"No job flocks to {name}. {trouble}" for name, trouble in down))

    def _twin_of(self, instance: str) -> str:
        return next((name for name, bridge in self._bridges.items() if bridge.instance == instance), "")

    async def _explain(self, link: Link) -> None:
        at = self._daemon.access_point
        link.send(work.WorkerHello(f"flock/{at}", "", [], [], at, is_outpost=True))
        self._is_ready = True
        self._report()
        await link.serve(lambda messages: None, self._answer)

    async def _answer(self, _: Caller | None, request: Request[Any]) -> away.Prospects:
        if not isinstance(request, away.AskProspects):
            raise Refusal(f"The flocking daemon does not answer {type(request).__name__}.", "unsupported")
        ad = ClassAd.from_wire(work.decode_shared(request.job.shared) | request.job.own)
        if ad.integer("JobUniverse") != VANILLA_UNIVERSE:
            return away.Prospects([])
        return away.Prospects(await asyncio.gather(*(_visit(each, ad, request) for each in self._bridges.values())))


async def _visit(bridge: Bridge, ad: ClassAd, question: away.AskProspects) -> away.Visit:
    outlet, now = bridge.host.outlet, time.time()
    if broken := [rule for rule in bridge.host.rules if not is_true(parse(rule[0]).evaluate(ad, None, now))]:
        clause, reason = broken[0]
        lines = [f"It is not offered there, as {reason} {values_read(ad, clause, now)}".strip()]
    else:
        try:
            lines = await asyncio.wait_for(bridge.ask_host(question), _ANSWER_SECONDS)
        except TimeoutError:
            lines = ["It did not answer in time."]
    return away.Visit(f"In the pool {outlet.name}", lines)
