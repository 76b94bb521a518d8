"""The routes of the dashboard and the metrics."""

import asyncio
import functools
import importlib
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import TYPE_CHECKING, Literal, TypeVar

import msgspec

from kuntur.daemon.imports import import_aiohttp
from kuntur.errors import KunturError
from kuntur.manager.authority import KnownCaller
from kuntur.manager.doorway import IDLE_SECONDS
from kuntur.manager.reception import Reception
from kuntur.manager.web.observer import Observer
from kuntur.manager.web.viewers import Secrets, Viewer, Voucher
from kuntur.protocol.addresses import is_loopback, manager_addresses, show_address
from kuntur.protocol.dashboard import SignInLink
from kuntur.protocol.jobs import Acted, ActOnJobs, Selection
from kuntur.protocol.message import Refusal
from kuntur.security.rules import ANONYMOUS

import_aiohttp()
from aiohttp import web  # noqa: E402

if TYPE_CHECKING:
    from kuntur.manager.manager import Manager

T = TypeVar("T")
Handler = Callable[[web.Request], Awaitable[web.Response]]

ROUTES = (
    ("GET", "/metrics", "_metrics"),
    ("GET", "/dashboard", "_redirect"),
    ("GET", "/dashboard/{name:[a-z.]*}", "_file"),
    ("GET", "/dashboard/view/{name}", "_view"),
    ("POST", "/dashboard/sign-in", "_sign_in"),
    ("POST", "/dashboard/sign-out", "_sign_out"),
    ("POST", "/dashboard/act", "_act"),
)
SESSION_HEADER = "Kuntur-Session"
"""A cookie would also go to every other port of the host, where any user may listen."""

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_FILES = {
    "index.html": "text/html",
    "style.css": "text/css",
    "app.js": "text/javascript",
    "patch.js": "text/javascript",
    "keys.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_STATUS = {"signed_out": 401, "denied": 403, "not_found": 404, "unavailable": 503, "full": 503}
_MOST_BODY_BYTES = 2**16
_SIGN_IN = "Run 'kuntur dashboard', and open the link that it prints."


class _SignIn(msgspec.Struct):
    code: str


class _Deed(msgspec.Struct, forbid_unknown_fields=True):
    action: Literal["hold", "release", "remove"]
    selection: Selection


class Site:
    def __init__(self, manager: "Manager", reception: Reception, port: int) -> None:
        self._manager = manager
        self._reception = reception
        self._port = port
        self._links = Secrets()
        self._sessions = Secrets()
        self._imported: set[str] = set()
        self.observer = Observer(manager)

    def routes(self) -> list[web.RouteDef]:
        return [web.route(method, path, self._guarded(getattr(self, name))) for method, path, name in ROUTES]

    def link_for(self, caller: KnownCaller, fingerprint: str) -> SignInLink:
        self._check_enabled()
        config = self._manager.daemon.config
        seconds = config.integer("DASHBOARD_LINK_LIFETIME")
        code = self._links.issue(Voucher.of(self._manager, caller), seconds)
        base = config.string("DASHBOARD_URL").rstrip("/") or f"https://{self._address()}/dashboard"
        # A browser sends a fragment to nobody, so the code is in no proxy's log and no link preview spends it.
        return SignInLink(f"{base}/#sign-in?code={code}", seconds, fingerprint)

    def _address(self) -> str:
        daemon = self._manager.daemon
        hosts = [host for host, _ in manager_addresses(daemon.config)]
        if len(hosts) == 1:
            return show_address((hosts[0], self._port))
        host = daemon.listen_host if is_loopback(daemon.listen_host) else daemon.config.string("FULL_HOSTNAME")
        return show_address((host, self._port))

    def _check_enabled(self) -> None:
        if not self._manager.daemon.config.boolean("ENABLE_DASHBOARD"):
            raise Refusal("This pool has no dashboard: ENABLE_DASHBOARD is false on its manager.", "not_found")

    def _guarded(self, handler: Handler) -> Handler:
        async def guarded(request: web.Request) -> web.Response:
            try:
                if handler != self._metrics:
                    self._check_enabled()
                response = await handler(request)
            except KunturError as error:
                code = error.code if isinstance(error, Refusal) else ""
                response = web.Response(status=_STATUS.get(code, 400), text=str(error))
            response.headers.update(_HEADERS)
            return response

        return guarded

    async def _import(self, module: str) -> None:
        """In a thread, as a first import takes far longer than the loop may be held."""
        if module not in self._imported:
            await asyncio.to_thread(importlib.import_module, f"kuntur.manager.web.{module}")
            self._imported.add(module)

    async def _metrics(self, request: web.Request) -> web.Response:
        party = await self._reception.identify(request)
        viewer = Viewer(self._manager, self._reception.caller(party), party.place)
        viewer.check("READ")
        with self._reception.serving(request, party.identity):
            await self._import("metrics")
            from kuntur.manager.web import metrics

            body = await metrics.scrape(self._manager, self.observer, viewer)
            return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _redirect(self, request: web.Request) -> web.Response:
        return web.Response(status=302, headers={"Location": "dashboard/"})

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info["name"] or "index.html"
        if name not in _FILES:
            raise Refusal("The dashboard has no such file.", "not_found")
        with self._reception.serving(request, ANONYMOUS):
            return web.Response(body=_static(name), content_type=_FILES[name], charset="utf-8")

    async def _sign_in(self, request: web.Request) -> web.Response:
        voucher = self._links.take((await _body(request, _SignIn)).code)
        if voucher is None:
            raise Refusal(f"This link has been used, or has expired. {_SIGN_IN}", "signed_out")
        Viewer(self._manager, voucher.caller, await self._reception.place(request)).check("READ")
        seconds = self._manager.daemon.config.integer("DASHBOARD_SESSION_LIFETIME")
        return web.json_response({"session": self._sessions.issue(voucher, seconds), "user": voucher.caller.user})

    async def _sign_out(self, request: web.Request) -> web.Response:
        self._sessions.take(request.headers.get(SESSION_HEADER, ""))
        return web.Response(text=f"You have signed out. {_SIGN_IN}")

    async def _viewer(self, request: web.Request) -> Viewer:
        voucher = self._sessions.find(request.headers.get(SESSION_HEADER, ""))
        if voucher is None:
            raise Refusal(f"You are not signed in. {_SIGN_IN}", "signed_out")
        if at := voucher.caller.access_point:
            if (token := voucher.caller.vouched_by) and (lapse := self._manager.authority.policy.lapse(token)):
                raise Refusal(f"{at} no longer vouches for you: {lapse}. {_SIGN_IN}", "signed_out")
            if at not in self._manager.post.links:
                raise Refusal(f"{at}, which vouches for you, is out of reach.", "unavailable")
            if Voucher.of(self._manager, voucher.caller).site != voucher.site:
                raise Refusal(f"The config of {at}, which vouched for you, has changed. {_SIGN_IN}", "signed_out")
        viewer = Viewer(self._manager, voucher.caller, await self._reception.place(request))
        viewer.check("READ")
        return viewer

    async def _view(self, request: web.Request) -> web.Response:
        viewer = await self._viewer(request)
        with self._reception.serving(request, viewer.caller.user):
            await self._import("pages")
            from kuntur.manager.web import pages

            visit = pages.Visit(self._manager, self.observer, viewer, dict(request.query))
            return web.Response(text=await pages.render(request.match_info["name"], visit), content_type="text/html")

    async def _act(self, request: web.Request) -> web.Response:
        viewer = await self._viewer(request)
        deed = await _body(request, _Deed)
        with self._reception.serving(request, viewer.caller.user):
            acted = await viewer.ask(ActOnJobs(deed.action, deed.selection, "via the dashboard"))
        self.observer.holds.expire()
        return web.Response(text=_told(deed.action, acted))


@functools.cache
def _static(name: str) -> bytes:
    return files(__package__).joinpath("static", name).read_bytes()


async def _body(request: web.Request, kind: type[T]) -> T:
    if request.content_length is None or request.content_length > _MOST_BODY_BYTES:
        raise Refusal(f"A request must state a length of {_MOST_BODY_BYTES} bytes or less.")
    try:
        async with asyncio.timeout(IDLE_SECONDS):
            return msgspec.json.decode(await request.read(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"The request is malformed: {error}.") from None
    except OSError:
        raise Refusal("The request did not arrive whole.") from None


def _told(action: str, acted: Acted) -> str:
    past = {"hold": "held", "release": "released", "remove": "removed"}[action]
    fates = (
        (acted.done, past),
        (acted.already_done, f"already {past}"),
        (acted.wrong_status, f"in no state to be {past}"),
        (acted.denied, f"not yours to {action}"),
    )
    told = [f"{count:,} job{'s' * (count != 1)} {fate}." for count, fate in fates if count]
    return " ".join(told) or "No such job is in the queue."
