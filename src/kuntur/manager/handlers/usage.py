"""Reports of usage."""

from kuntur.manager.manager import Manager, handles
from kuntur.protocol.message import Caller, Refusal
from kuntur.protocol.usage import QueryUsage, Usage

_COLUMNS = {"user": "submitter", "group": "accounting_group", "day": "day"}


@handles(QueryUsage)
async def query_usage(manager: Manager, caller: Caller, request: QueryUsage) -> Usage:
    columns = [_COLUMNS[key] for key in dict.fromkeys(request.by)]
    if not columns:
        raise Refusal("Say what to add usage up by: user, group or day.")
    return Usage(await manager.store.read(lambda reader: reader.usage(columns, request.first_day, request.last_day)))
