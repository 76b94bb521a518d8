"""Revoking tokens. The store has the list, so that a standby manager has it too."""

from kuntur.manager.manager import Manager, handles
from kuntur.protocol.admin import RevokeTokens
from kuntur.protocol.message import Caller, Done


@handles(RevokeTokens)
async def revoke_tokens(manager: Manager, caller: Caller, request: RevokeTokens) -> Done:
    manager.authority.revoke(request.ids)
    return Done()
