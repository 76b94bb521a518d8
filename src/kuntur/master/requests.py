"""Administrators' requests to a master: who may make them, and what each does."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from kuntur.master.roles import roles_named
from kuntur.master.settings import change_setting, list_settings
from kuntur.master.supervisor import Supervisor
from kuntur.master.upgrade import try_installed_version
from kuntur.protocol.addresses import manager_addresses
from kuntur.protocol.admin import DescribeMaster, MasterRequest, Permission, Ping, Reconfigure, Switch
from kuntur.protocol.message import Caller, Done, Message, Refusal, Request
from kuntur.protocol.settings import ChangeSetting, ListSettings
from kuntur.security.policy import LEVELS, own_place
from kuntur.security.rules import Party, locate, place_of_hosts

_REPLY_SECONDS = 0.2
_log = logging.getLogger(__name__)


class Requests:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    async def from_socket(self, name: str, is_owner: bool, request: Request[Any]) -> Message:
        config, policy = self._supervisor.config, self._supervisor.configs.policy
        party = Party(f"{name}@{config.string('UID_DOMAIN')}", own_place(config), is_vouched=True, is_owner=is_owner)
        if isinstance(request, Ping) and request.level in LEVELS:
            return Permission(party.identity, policy.refusal(party, request.level))
        if not isinstance(request, MasterRequest):
            raise Refusal(f"A master does not answer this {type(request).__name__}.", "unsupported")
        return await self._carry_out(party.identity, request, partial(policy.refusal, party))

    async def from_manager(self, caller: Caller | None, request: Request[Any]) -> Message:
        if caller is None or not isinstance(request, MasterRequest):
            raise Refusal(f"A master does not answer this {type(request).__name__}.", "unsupported")
        supervisor = self._supervisor
        policy, party = supervisor.configs.policy, await self._afar(caller.user, request.origin)

        def refusal(level: str) -> str:
            if level not in request.permissions:
                return f"The manager finds that {caller.user} has no {level} permission."
            # On the manager's own machine, these same rules have just been applied.
            return "" if supervisor.has_manager else policy.objection(party, level)

        return await self._carry_out(caller.user, request, refusal)

    async def _afar(self, identity: str, origin: str) -> Party:
        """The caller as this machine's rules know them."""
        configs = self._supervisor.configs
        if origin:
            place = await asyncio.to_thread(locate, origin, configs.policy.host_names)
        else:
            place = await asyncio.to_thread(place_of_hosts, [host for host, _ in manager_addresses(configs.master)])
        name, _, domain = identity.rpartition("@")
        return Party(identity, place, is_vouched=True, alias=f"condor@{domain}" * (name == "root" and not origin))

    async def _carry_out(self, identity: str, request: MasterRequest[Any], refusal: Callable[[str], str]) -> Message:
        def check(level: str) -> None:
            if reason := refusal(level):
                _log.warning("%s", reason)
                raise Refusal(reason, "denied")

        supervisor = self._supervisor
        check(request.needs)
        match request:
            case DescribeMaster():
                if request.when_settled:
                    await supervisor.settled()
                return supervisor.facts()
            case Reconfigure():
                _log.info("%s asks for a reconfig.", identity)
                return Done(await supervisor.reconfigure())
            case ListSettings():
                return list_settings(supervisor.configs.of_running(request.subsystem), request)
            case ChangeSetting():
                configs = supervisor.configs
                change_setting(configs.of_running(request.subsystem), configs.runtime, request, identity, refusal)
                return Done()
            case Switch():
                _log.info("%s asks: %s %s", identity, request.action, " ".join(request.daemons) or "all")
                await self._switch(request)
                return Done()
        raise Refusal(f"This master does not answer {type(request).__name__}.", "unsupported")

    async def _switch(self, request: Switch) -> None:
        supervisor = self._supervisor
        names, listed = [name.upper() for name in request.daemons], supervisor.configs.roles
        for name in names:
            if name != "MASTER" and not set(roles_named([name])) & set(listed):
                raise Refusal(f"DAEMON_LIST on {supervisor.facts().name} has no {name}.", "not_found")
        is_whole = "MASTER" in names or (request.action == "restart" and not names)
        roles = [role for role in listed if is_whole or not names or role in roles_named(names)]
        act: Callable[[], object]
        if request.action == "on":
            supervisor.turn_on(roles)
            return
        if request.action == "restart":
            # A master that restarted onto a broken file or a broken installation would not come back.
            await (try_installed_version() if is_whole else supervisor.reconfigure())
            act = partial(supervisor.restart, None if is_whole else roles)
        elif is_whole:
            supervisor.is_told_to_stop = True
            act = partial(supervisor.shut_down, request.mode)
        else:
            act = partial(supervisor.turn_off, roles, request.mode)
        # The reply may have to pass through the very daemons that are to stop.
        is_in_the_way = is_whole or any(role.stage for role in roles)
        supervisor.in_background(_after(_REPLY_SECONDS * is_in_the_way, act))


async def _after(seconds: float, act: Callable[[], object]) -> None:
    await asyncio.sleep(seconds)
    act()
