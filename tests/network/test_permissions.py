"""Every route and every request of the manager's port, against every kind of caller."""

import asyncio
import importlib
import os
import pkgutil
import re

import pytest
from harness.callers import access_hello, calls, linked, token_of
from harness.dashboard import Visitor
from harness.machine import MANAGER_ONLY, Machine
from harness.rest import Http
from msgspec import inspect

from kuntur.manager import handlers
from kuntur.manager.manager import HANDLERS
from kuntur.manager.membership import LEVEL_OF_ROLE
from kuntur.manager.rest.operations import OPERATIONS
from kuntur.manager.web.site import ROUTES
from kuntur.protocol.admin import ListMachines, MasterRequest, Ping
from kuntur.protocol.dashboard import OpenDashboard
from kuntur.protocol.jobs import ActOnJobs, DescribeQueue, Selection
from kuntur.protocol.message import Caller, Refusal
from kuntur.protocol.work import WorkerHello
from kuntur.security.claims import peek
from kuntur.security.keys import PoolKeys, load_keys
from kuntur.security.tokens import issue
from kuntur.security.wallet import Held, read_tokens

pytestmark = pytest.mark.pool

importlib.import_module("kuntur.manager.server")
for module in pkgutil.iter_modules(handlers.__path__):
    importlib.import_module(f"{handlers.__name__}.{module.name}")


def descendants(kind):
    return [each for child in kind.__subclasses__() for each in descendants(child) or [child]]


AT_THE_PORT = {*descendants(MasterRequest), ListMachines, OpenDashboard, Ping}
REQUESTS = sorted({*HANDLERS, *AT_THE_PORT}, key=lambda kind: kind.__name__)

# A request that is in none of these rows is for administrators alone. ChangeSetting is judged again by the master.
OPEN_TO = {
    "anyone": "Ping",
    "pilots": "JoinAsPilot",
    "readers": """
        AwaitJobs DescribeMaster DescribeQueue ListMachines ListTenants QueryHistory QueryJobs QueryStatus SummariseJobs
        ExplainJob ExplainMachine PreviewMultipliers QueryAccounting QueryResources QueryUsage
        AwaitChange ChangeSetting ListSettings OpenDashboard QueryMachines
    """,
    "writers": "ActOnJobs EditJobs PeekAtOutput RequestChannel RequestSpoolPass ReserveCluster Submit",
    "daemons": "AwaitNotes CheckSpoolTicket CheckTicket GetAttribute LogText PostNote SetAttribute",
}
ADMINISTRATOR = "anyone readers writers administrators"
CALLS = {
    "owner": ADMINISTRATOR,
    "administrator": ADMINISTRATOR,
    "no kind, named in ALLOW_ADMINISTRATOR": ADMINISTRATOR,
    "user": "anyone readers writers",
    "no kind": "anyone readers writers",
    "no kind, named in ALLOW_DAEMON": "anyone readers writers",
    "no kind, limited to READ": "anyone readers",
    "user, named in DENY_WRITE": "anyone readers",
    "worker": "anyone readers",
    "access": "anyone readers",
    "flock": "anyone",
    "no token": "anyone readers" if os.geteuid() == 0 else "",
    "pilot": "anyone pilots",
    "expired": "anyone",
    "revoked": "anyone",
    "another pool's": "",
}
# Each route of the dashboard and the metrics: who it is open to, and a request for it.
PAGES = {
    "/metrics": ("readers", "/metrics", None),
    "/dashboard": ("the public", "/dashboard", None),
    "/dashboard/{name:[a-z.]*}": ("the public", "/dashboard/app.js", None),
    "/dashboard/view/{name}": ("readers", "/dashboard/view/pool", None),
    "/dashboard/act": ("writers", "/dashboard/act", {"action": "hold", "selection": {"access_point": "*"}}),
    "/dashboard/sign-in": ("nobody without a link", "/dashboard/sign-in", {"code": ""}),
    "/dashboard/sign-out": ("the public", "/dashboard/sign-out", {}),
}
LINKS = {
    "owner": "worker access local router flock home master",
    "worker": "worker master",
    "access": "access local router flock master",
    "flock": "home",
    "no kind, named in ALLOW_DAEMON": "worker master",
}
ASKS = {
    "a worker itself": ("worker", "worker", None, "daemons"),
    "a worker, for a user": ("worker", "worker", Caller("alice@example.org"), ""),
    "a master, for root": ("master", "access", Caller("root@example.org", "", True), ""),
    "a local worker, for a user": ("local", "access", Caller("alice@example.org"), ""),
    "another pool itself": ("home", "flock", None, ""),
    "another pool, for a user": ("home", "flock", Caller("alice@example.org"), ""),
    "an access point itself": ("access", "access", None, "daemons"),
    "an access point, for a user": ("access", "access", Caller("alice@example.org"), "anyone readers writers"),
    "an access point, for its root": (
        "access",
        "access",
        Caller("root@example.org", "", True),
        "anyone readers writers",
    ),
    "an access point, for a stranger": ("access", "access", Caller("alice@elsewhere.org"), ""),
    "an access point, for a denied user": ("access", "access", Caller("mallory@example.org"), "anyone readers"),
    "an access point, for an administrator": ("access", "access", Caller("boss@example.org"), ADMINISTRATOR),
}
LOST = re.compile("was lost|did not answer|No manager answers")
AT_THE_DOOR = re.compile(r" is refused|may not (ask|speak)|vouches only|is a daemon|allows nothing but")


@pytest.fixture(scope="module")
def machine():
    rules = "ALLOW_ADMINISTRATOR = boss@*\nALLOW_DAEMON = node@*\nDENY_WRITE = mallory@*\n"
    with Machine() as machine:
        yield machine.start(MANAGER_ONLY + rules)


@pytest.fixture(scope="module")
def tokens(machine):
    def unrecorded(keys, **claims):
        token = issue(keys, "boss@example.org", "administrator", **claims)
        return Held(token, peek(token))

    owner = read_tokens(str(machine.root / "local/run/owner.token"))[0][0]
    revoked = token_of(machine, "administrator", "boss")
    machine.run("kuntur", "token", "--revoke", revoked.claims.id)
    pilot = machine.run("kuntur", "token", "pilot", "*").stdout.strip()
    return {
        "pilot": Held(pilot, peek(pilot)),
        "owner": owner,
        "administrator": token_of(machine, "administrator", "boss"),
        "no kind, named in ALLOW_ADMINISTRATOR": token_of(machine, "", "boss"),
        "user": token_of(machine, "user", "boss"),
        "no kind": token_of(machine, ""),
        "no kind, named in ALLOW_DAEMON": token_of(machine, "", "node"),
        "no kind, limited to READ": token_of(machine, "", "boss", levels=("READ",)),
        "user, named in DENY_WRITE": token_of(machine, "user", "mallory"),
        "worker": token_of(machine, "worker", "node"),
        "access": token_of(machine, "access", "node"),
        "flock": token_of(machine, "flock", "node"),
        "no token": None,
        "expired": unrecorded(load_keys(machine.config), seconds=-1),
        "revoked": revoked,
        "another pool's": Held(unrecorded(PoolKeys.new()).token, owner.claims),
    }


def sample(kind):
    """The least value of a type."""
    if isinstance(kind, inspect.StructType):
        return kind.cls(**{field.name: sample(field.type) for field in kind.fields if field.required})
    if isinstance(kind, inspect.LiteralType):
        return "on" if "on" in kind.values else kind.values[0]
    if isinstance(kind, inspect.UnionType):
        return sample(kind.types[0])
    plain = {"Int": 0, "Float": 0.0, "Str": "", "Bool": False, "Bytes": b"", "List": [], "Dict": {}, "None": None}
    return plain[type(kind).__name__.removesuffix("Type")]


def expected(audiences):
    listed = {name: audience for audience, names in OPEN_TO.items() for name in names.split()}
    return {kind.__name__ for kind in REQUESTS if listed.get(kind.__name__, "administrators") in audiences.split()}


def is_let_in(outcome):
    """A request that gets past the door may still be refused for what it asks."""
    if isinstance(outcome, Exception) and (not isinstance(outcome, Refusal) or LOST.search(str(outcome))):
        raise outcome
    return not (isinstance(outcome, Refusal) and outcome.code == "denied" and AT_THE_DOOR.search(str(outcome)))


def outcome_of(call, request):
    try:
        return call(request)
    except Refusal as refusal:
        return refusal


def samples():
    return [sample(inspect.type_info(kind)) for kind in REQUESTS]


@pytest.mark.parametrize("caller", CALLS)
def test_a_call_is_let_in_only_from_those_it_is_open_to(machine, tokens, caller):
    connection = calls(machine, tokens[caller])
    let_in = {type(each).__name__ for each in samples() if is_let_in(outcome_of(connection.call, each))}
    connection.close()
    assert let_in == expected(CALLS[caller])


@pytest.mark.parametrize("caller", CALLS)
def test_a_page_is_served_only_to_those_it_is_open_to(machine, tokens, caller):
    assert set(PAGES) == {path for _, path, _ in ROUTES}
    visitor, connection = Visitor(machine), calls(machine, tokens[caller])
    if not isinstance(link := outcome_of(connection.call, OpenDashboard()), Refusal):
        visitor.sign_in(link.url)
    connection.close()
    visitor.headers |= {"Authorization": f"Bearer {tokens[caller].token}"} if tokens[caller] else {}
    for audience, path, body in PAGES.values():
        is_open = audience in ("the public", *CALLS[caller].split())
        assert visitor.fetch(path, body).status in ((200,) if is_open else (401, 403)), path


@pytest.mark.parametrize("caller", CALLS)
def test_a_link_opens_only_in_the_roles_that_the_token_is_for(machine, tokens, caller):
    held = tokens[caller] or Held("", tokens["owner"].claims)

    async def opens(role):
        try:
            async with linked(machine, role, held):
                return True
        except Refusal as refusal:
            assert " is refused" in str(refusal)
            return False

    roles = [role for role in LEVEL_OF_ROLE if asyncio.run(opens(role))]
    assert " ".join(roles) == LINKS.get(caller, "")


@pytest.mark.parametrize("case", ASKS)
def test_a_request_on_a_link_is_let_in_only_from_those_it_is_open_to(machine, tokens, case):
    role, token, caller, audiences = ASKS[case]

    async def outcomes():
        async with linked(machine, role, tokens[token]) as link:
            if role == "access":
                link.send(access_hello("ap1"))
            return await asyncio.gather(*(link.ask(each, caller) for each in samples()), return_exceptions=True)

    replies = zip(REQUESTS, asyncio.run(outcomes()), strict=True)
    unheard = "This daemon does not answer"
    assert {kind.__name__ for kind, got in replies if is_let_in(got) and unheard not in str(got)} == expected(audiences)


def dismissal(machine, role, held, hello):
    async def introduce():
        async with linked(machine, role, held) as link:
            link.send(hello)
            await link.ended
            return link.troubles[-1]

    return asyncio.run(introduce())


def as_user(machine, held, hello, caller, request):
    async def ask():
        async with linked(machine, "access", held) as link:
            link.send(hello)
            return await link.ask(request, caller)

    return asyncio.run(ask())


@pytest.mark.parametrize(
    ("role", "token", "hello"),
    [
        ("worker", "worker", access_hello("ap1")),
        ("worker", "worker", WorkerHello("local@ap1", "x", [], [], access_point="ap1")),
        ("local", "access", WorkerHello("node", "x", [], [])),
        ("worker", "worker", WorkerHello("router@ap1", "x", [], [])),
        ("worker", "worker", WorkerHello("cm/1234abcd/ap1", "x", [], [])),
        ("router", "access", WorkerHello("router@ap1", "x", [], [], access_point="ap3")),
        ("flock", "access", WorkerHello("node", "x", [], [], access_point="ap3")),
    ],
)
def test_a_daemon_cannot_introduce_itself_as_another_role(machine, tokens, role, token, hello):
    assert f"joined as a {role}" in dismissal(machine, role, tokens[token], hello)


def test_an_access_point_cannot_take_the_name_of_one_in_another_domain(machine, tokens):
    as_user(machine, tokens["access"], access_hello("ap2"), Caller("alice@example.org"), DescribeQueue())
    rival = token_of(machine, "access", "node@elsewhere.org")
    assert "ap2 belongs to the domain example.org" in dismissal(machine, "access", rival, access_hello("ap2"))


def test_root_on_an_access_point_has_charge_of_its_own_queue_and_no_other(machine, tokens):
    root = Caller("root@example.org", "", True)
    as_user(machine, tokens["access"], access_hello("ap3"), root, DescribeQueue())
    for queue, has_charge in (("", True), ("ap4", True), ("ap3", False)):
        facts = as_user(machine, tokens["access"], access_hello("ap4"), root, DescribeQueue(queue))
        assert facts.is_administrator == has_charge


def test_an_access_points_own_rules_narrow_what_its_users_may_do(machine, tokens):
    hello = access_hello("ap5", "UID_DOMAIN = example.org\nDENY_WRITE = alice@*")
    with pytest.raises(Refusal, match=r"alice@example\.org .* DENY_WRITE has the entry alice@\*"):
        as_user(machine, tokens["access"], hello, Caller("alice@example.org"), ActOnJobs("hold", Selection()))


@pytest.mark.parametrize("caller", CALLS)
def test_a_route_of_the_http_api_lets_in_only_those_it_is_open_to(machine, tokens, caller):
    open_to = {
        "readers": "GET /openapi.json, GET /jobs, GET /jobs/{id}, GET /history, GET /slots",
        "writers": "POST /reservations, POST /jobs, POST /actions/hold, POST /actions/release, POST /actions/remove, "
        "POST /actions/edit",
    }
    http = Http(machine, tokens[caller] and tokens[caller].token)
    routes = ["GET /openapi.json", *(f"{each.method} {each.path}" for each in OPERATIONS)]
    let_in = {route for route in routes if http.send(*route.format(id="1.0").split())[0] not in (401, 403)}
    assert let_in == {route for who in open_to.keys() & CALLS[caller].split() for route in open_to[who].split(", ")}
