"""Administrators' requests to a master: who may make them, and what each does."""

import asyncio
import logging
from typing import Any

from kuntur.master.configs import Configs
from kuntur.master.roles import roles_named
from kuntur.master.supervisor import Supervisor
from kuntur.protocol.admin import (
    DescribeMaster,
    MasterRequest,
    Permission,
    Ping,
    Reconfigure,
    RefreshRevocations,
    Switch,
)
from kuntur.protocol.message import Caller, Done, Message, Refusal, Request
from kuntur.security.policy import LEVELS, own_place
from kuntur.security.rules import Party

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
        if refusal := policy.refusal(party, request.needs):
            raise Refusal(refusal, "denied")
        return await self._carry_out(party.identity, request)

    async def from_manager(self, caller: Caller | None, request: Request[Any]) -> Message:
        """The manager has checked the caller's permission."""
        if caller is None or not isinstance(request, MasterRequest):
            raise Refusal(f"A master does not answer this {type(request).__name__}.", "unsupported")
        return await self._carry_out(caller.user, request)

    async def _carry_out(self, identity: str, request: MasterRequest[Any]) -> Message:
        supervisor = self._supervisor
        if request.needs != "READ":
            _log.info("%s asks: %r", identity, request)
        match request:
            case DescribeMaster():
                if request.when_settled:
                    await supervisor.settled()
                return supervisor.facts()
            case Reconfigure():
                return Done(await supervisor.reconfigure())
            case RefreshRevocations():
                await supervisor.refresh_revocations()
                return Done()
            case Switch():
                self._switch(request)
                return Done()
        raise Refusal(f"This master does not answer {type(request).__name__}.", "unsupported")

    def _switch(self, request: Switch) -> None:
        supervisor = self._supervisor
        names = [name.upper() for name in request.daemons]
        listed = supervisor.configs.roles
        for name in names:
            if name != "MASTER" and not set(roles_named([name])) & set(listed):
                raise Refusal(f"DAEMON_LIST on {supervisor.facts().name} has no {name}.", "not_found")
        roles = roles_named(names) if names and "MASTER" not in names else listed
        is_whole = "MASTER" in names or (request.action == "restart" and not names)
        if request.action == "on":
            supervisor.turn_on(roles)
        elif request.action == "restart":
            # A master that restarted onto a broken file would not come back.
            Configs()
            supervisor.in_background(self._restart(None if is_whole else names))
        elif is_whole or any(role.stage for role in roles):
            supervisor.in_background(self._stop_after_reply(request, is_whole, names))
        else:
            supervisor.turn_off(roles, request.mode)

    async def _restart(self, names: list[str] | None) -> None:
        await asyncio.sleep(_REPLY_SECONDS)
        if names is not None:
            await self._supervisor.reconfigure()
        await self._supervisor.restart(None if names is None else roles_named(names))

    async def _stop_after_reply(self, request: Switch, is_whole: bool, names: list[str]) -> None:
        """The reply may have to pass through the very daemons that are to stop."""
        await asyncio.sleep(_REPLY_SECONDS if request.machine else 0)
        if is_whole:
            self._supervisor.shut_down(request.mode)
        else:
            self._supervisor.turn_off(roles_named(names) if names else self._supervisor.configs.roles, request.mode)
