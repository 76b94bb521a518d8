"""Kuntur's daemons, and which of them the names in DAEMON_LIST stand for."""

from typing import NamedTuple

from kuntur.config import Config


class Role(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    subsystem: str
    """Whose config it reads."""
    log: str
    listed_as: tuple[str, ...]
    stage: int
    """The order of a shutdown: workers report their evictions, and access points then log them."""


MANAGER = Role("manager", ("kuntur.manager",), "NEGOTIATOR", "ManagerLog", ("COLLECTOR", "NEGOTIATOR", "MANAGER"), 2)
ACCESS = Role("access", ("kuntur.access",), "SCHEDD", "AccessLog", ("SCHEDD", "ACCESS"), 1)
GATEWAY = Role("cedar", ("kuntur.cedar",), "SCHEDD", "CedarLog", ("SCHEDD", "ACCESS"), 1)
WORKER = Role("worker", ("kuntur.worker",), "STARTD", "WorkerLog", ("STARTD", "WORKER"), 0)
FLOCK = Role("flock", ("kuntur.federation.flock",), "SCHEDD", "FlockLog", ("SCHEDD", "ACCESS"), 0)
ROUTER = Role("router", ("kuntur.federation.router",), "JOB_ROUTER", "JobRouterLog", ("JOB_ROUTER",), 0)
ROLES = (
    MANAGER,
    ACCESS,
    WORKER,
    Role("local", ("kuntur.worker", "--local"), "STARTD", "LocalWorkerLog", ("SCHEDD", "ACCESS"), 0),
    GATEWAY,
    FLOCK,
    ROUTER,
)
_NEEDLESS = ("MASTER", "SHARED_PORT", "PROCD")


def roles_named(names: list[str]) -> list[Role]:
    wanted = {name.upper() for name in names}
    return [role for role in ROLES if wanted.intersection(role.listed_as)]


def listed_roles(config: Config) -> list[Role]:
    roles = roles_named(config.words("DAEMON_LIST")) if config.is_set("DAEMON_LIST") else list(ROLES)
    if ROUTER in roles and ACCESS not in roles:
        problem = "DAEMON_LIST has JOB_ROUTER and no SCHEDD, but a router serves the access point beside it."
        raise config.mistake("DAEMON_LIST", problem, "Move JOB_ROUTER to the access point's list.")
    if roles and MANAGER not in roles and not (config.is_set("COLLECTOR_HOST") or config.is_set("CONDOR_HOST")):
        problem = "DAEMON_LIST has no COLLECTOR, and no CONDOR_HOST says where the manager is."
        raise config.mistake("DAEMON_LIST", problem, "Set CONDOR_HOST, or add COLLECTOR to the list.")
    is_wanted = {
        GATEWAY: config.boolean("ENABLE_CEDAR_GATEWAY"),
        ROUTER: config.is_set("DAEMON_LIST") or config.is_set("JOB_ROUTER_ROUTE_NAMES"),
        FLOCK: bool(config.for_subsystem("SCHEDD").words("FLOCK_TO")),
    }
    return [role for role in roles if is_wanted.get(role, True)]


def unknown_daemons(config: Config) -> list[str]:
    return [name for name in config.words("DAEMON_LIST") if name.upper() not in _NEEDLESS and not roles_named([name])]
