"""The names by which a machine and its daemons are known."""

from kuntur.config import Config


def daemon_name(config: Config, subsystem: str) -> str:
    """SCHEDD_NAME or the like, completed with the host's name as HTCondor does, or the host's name alone."""
    host = config.string("FULL_HOSTNAME")
    name = config.for_subsystem(subsystem).string(f"{subsystem}_NAME")
    if name in ("", host, config.string("HOSTNAME")):
        return host
    return name if "@" in name else f"{name}@{host}"


def machine_names(config: Config) -> list[str]:
    """All that `-name` may call this machine, its master's name first."""
    names = [daemon_name(config, subsystem) for subsystem in ("MASTER", "STARTD", "SCHEDD")]
    return list(dict.fromkeys([*names, config.string("FULL_HOSTNAME")]))
