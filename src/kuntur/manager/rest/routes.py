"""HTTP itself: who calls, what they sent, and the status of the answer."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache, partial

import msgspec
from aiohttp import web

from kuntur.errors import KunturError
from kuntur.manager.doorway import IDLE_SECONDS
from kuntur.manager.manager import Manager
from kuntur.manager.reception import Reception
from kuntur.manager.rest.openapi import PREFIX, PROBLEMS, description
from kuntur.manager.rest.operations import OPERATIONS, Answer, Call, Operation
from kuntur.protocol.message import Refusal

MAX_BODY_BYTES = 16 * 2**20

_SLOWEST_BYTES_A_SECOND = 2**17
_SAME_AS = {"full": "unavailable", "incomplete": "unavailable"}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_EXTRA_HEADERS = {"unauthenticated": {"WWW-Authenticate": "Bearer"}, "unavailable": {"Retry-After": "1"}}

_Work = Callable[[Call, web.Request], Awaitable[object]]


def api_routes(manager: Manager, reception: Reception, answer: Answer) -> list[web.RouteDef]:
    """`answer` is the way by which the commands' requests reach the manager."""

    def route(method: str, path: str, needs: str, work: _Work) -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            try:
                call = await _admit(manager, reception, answer, request, needs)
                with reception.serving(request, call.caller.user):
                    return _response(await work(call, request))
            except web.HTTPServiceUnavailable as busy:
                return _problem("unavailable", busy.text or "")
            except KunturError as error:
                return _problem(error.code if isinstance(error, Refusal) else "invalid", str(error))

        return web.route(method, PREFIX + path, handle)

    routes = [route(each.method, each.path, each.needs, partial(_perform, each)) for each in OPERATIONS]
    return [*routes, route("GET", "/openapi.json", "READ", _describe)]


async def _admit(manager: Manager, reception: Reception, answer: Answer, request: web.Request, needs: str) -> Call:
    """The permission is checked again with each request to the manager. Here it spares reading a stranger's body."""
    try:
        party = await reception.identify(request)
    except web.HTTPForbidden as refused:
        raise Refusal(refused.text or "", "unauthenticated") from None
    caller = reception.caller(party)
    if refusal := manager.authority.refusal(caller, needs):
        raise Refusal(refusal, "denied" if party.claims else "unauthenticated")
    return Call(manager, caller, answer)


async def _describe(call: Call, request: web.Request) -> object:
    return _description()


_description = cache(description)


async def _perform(operation: Operation, call: Call, request: web.Request) -> object:
    try:
        if operation.method == "GET":
            given = msgspec.convert(_parameters(request), operation.takes, strict=False)
        else:
            given = msgspec.json.decode(await _body(request), type=operation.takes)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Refusal(f"{error!s:.500}. {PREFIX}/openapi.json describes this request.") from None
    return await operation.perform(call, given)


def _parameters(request: web.Request) -> dict[str, str]:
    parameters = {**request.query, **request.match_info}
    if len(parameters) < len(request.query) + len(request.match_info):
        raise Refusal("A parameter is given twice. Give each once.")
    return parameters


async def _body(request: web.Request) -> bytes:
    if request.query:
        raise Refusal("A POST takes its fields in a JSON body, and none in the URL.")
    length = request.content_length if request.body_exists else 0
    if length is None or length > MAX_BODY_BYTES:
        raise Refusal(f"A body must state a Content-Length of {MAX_BODY_BYTES} bytes or less.", "too_large")
    try:
        async with asyncio.timeout(IDLE_SECONDS + length / _SLOWEST_BYTES_A_SECOND):
            return (await request.read()).removeprefix(b"\xef\xbb\xbf")
    except OSError:
        raise Refusal("The body came too slowly, or only in part.") from None


def _problem(code: str, message: str) -> web.Response:
    code = code if code in PROBLEMS else _SAME_AS.get(code, "invalid")
    response = _response({"code": code, "message": message.encode(errors="replace").decode()}, PROBLEMS[code][0])
    response.headers.update(_EXTRA_HEADERS.get(code, {}))
    return response


def _response(content: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(content)
    return web.Response(body=body, status=status, content_type="application/json", headers=_HEADERS)
