"""Where a job goes: another system, the commands that reach it, and the user in whose name they are run."""

import fnmatch

import msgspec

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.submit.grid_resource import BadResource, GridResource, parse_resource

_BEYOND_SLURM = {
    "WantContainer": "a container",
    "WantDocker": "a Docker image",
    "DeferralTime": "a deferral time",
}


class Site(msgspec.Struct, frozen=True, omit_defaults=True):
    """It is stored with each copy: after a reconfig, another system must not be taken for the one that has it."""

    owner: str
    resource: GridResource
    commands: str = ""
    """Their folder. If empty, Slurm's are on PATH, and a pool's are Kuntur's own."""
    config: str = ""
    spools: bool = False

    @property
    def is_slurm(self) -> bool:
        return self.resource.system == "slurm"

    @property
    def title(self) -> str:
        return "Slurm" if self.is_slurm else self.resource.name or self.resource.pool or "this pool"


def site_of(copy: ClassAd, owner: str, is_vanilla: bool, config: Config) -> Site:
    """Raises BadResource if the copy can go nowhere."""
    if is_vanilla:
        name, pool = config.string("JOB_ROUTER_SCHEDD2_NAME"), config.string("JOB_ROUTER_SCHEDD2_POOL")
        resource = GridResource("condor", name, pool)
    else:
        resource = parse_resource(copy.string("GridResource"))
    if copy.string("TransferPlugins"):
        raise BadResource("Its transfer_plugins would have to run on the access point.")
    if resource.system == "slurm":
        for attribute, what in _BEYOND_SLURM.items():
            if attribute in copy and copy.boolean(attribute, True):
                raise BadResource(f"A job with {what} cannot be sent to Slurm.")
        return Site(owner, resource, config.path("JOB_ROUTER_SLURM_BIN"), config.path("JOB_ROUTER_SLURM_CONFIG"))
    spools = bool(resource.name or resource.pool) and not _is_listed(resource, config, "JOB_ROUTER_UNSPOOLED_POOLS")
    if _is_listed(resource, config, "JOB_ROUTER_HTCONDOR_POOLS"):
        commands, their_config = config.path("JOB_ROUTER_HTCONDOR_BIN"), config.string("JOB_ROUTER_HTCONDOR_CONFIG")
        return Site(owner, resource, commands, their_config, spools)
    return Site(owner, resource, spools=spools)


def _is_listed(resource: GridResource, config: Config, knob: str) -> bool:
    return any(fnmatch.fnmatch(resource.pool.lower(), pattern.lower()) for pattern in config.words(knob))
