"""The knobs that shape how a job is run, read once for each config so that a mistake is found before any job."""

import os
import re
from collections.abc import Callable

from kuntur.classad import Expr
from kuntur.config import Config
from kuntur.slots.node import Rules
from kuntur.submit.argv import QuotingError, split_new, split_old, split_old_environment, variables

_MEMORY_POLICIES = ("hard", "soft", "none")


class Settings:
    def __init__(self, config: Config, is_shared: bool) -> None:
        self.config = config
        self.is_shared = is_shared
        self.execute = config.path("EXECUTE")
        self.polling_interval = max(config.number("POLLING_INTERVAL"), 0.1)
        self.update_interval = config.number("UPDATE_INTERVAL")
        self.rules = Rules(
            config.number("STARTER_UPDATE_INTERVAL"),
            config.boolean("STARTD_ENFORCE_DISK_LIMITS"),
            config.number("STARTD_DOUBT_FAILURES"),
        )
        self.idle_limit = config.integer("STARTD_NOCLAIM_SHUTDOWN")
        self.retire_at = config.integer("STARTD_RETIRE_AT")
        self.base_cgroup = config.string("BASE_CGROUP")
        self.memory_policy = _memory_policy(config)
        self.has_cpu_cap = config.boolean("CGROUP_HARD_CPU_LIMIT")
        self.process_limit = max(config.integer("CGROUP_PROCESS_LIMIT"), 0)
        self.has_no_swap = config.boolean("DISABLE_SWAP_FOR_JOB")
        self.pins: bool | None = config.boolean("ASSIGN_CPU_AFFINITY", False)
        """None leaves it to whether a cgroup shares out the CPU."""
        if not config.is_set("ASSIGN_CPU_AFFINITY"):
            self.pins = None
        self.wrapper = _wrapper(config)
        self.renice = config.expression("JOB_RENICE_INCREMENT")
        self.private_folders = _private_folders(config) if is_shared else None
        self.thread_variables = config.words("STARTER_NUM_THREADS_ENV_VARS")
        self.sets_home = config.boolean("STARTER_SETS_HOME_ENV")
        self.environment = dict(os.environ) if config.boolean("JOB_INHERITS_STARTER_ENVIRONMENT") else {}
        self.environment |= environment_knob(config, "STARTER_JOB_ENVIRONMENT")
        self.uid_domain = config.string("UID_DOMAIN").lower()
        self.runs_as_owner = config.boolean("STARTER_ALLOW_RUNAS_OWNER")
        self.slot_uids = _slot_uids(config)


def arguments_knob(config: Config, name: str) -> list[str]:
    """Words in either syntax of a submit file's `arguments`."""
    return _words(config, name, split_old)


def environment_knob(config: Config, name: str) -> dict[str, str]:
    return variables(_words(config, name, lambda text: split_old_environment(text, ";")))


def _words(config: Config, name: str, split_plain: Callable[[str], list[str]]) -> list[str]:
    text = config.string(name)
    try:
        is_quoted = len(text) > 1 and text[0] == text[-1] == '"'
        return split_new(text[1:-1].replace('""', '"')) if is_quoted else split_plain(text)
    except QuotingError as error:
        raise config.mistake(name, f"{name} cannot be read: {error}.", "Quote it as in a submit file.") from None


def _memory_policy(config: Config) -> str:
    name = "CGROUP_MEMORY_LIMIT_POLICY"
    if config.is_personal and not config.is_set(name):
        return "soft"  # There is nobody else to protect, and the default request is small.
    policy = config.string(name).strip('"').lower() or "none"
    if policy not in _MEMORY_POLICIES:
        raise config.mistake(name, f"Kuntur has no {name} named {policy!r}.", "Use hard, soft or none.")
    return policy


def _wrapper(config: Config) -> str:
    path = config.string("USER_JOB_WRAPPER")
    if path and not (os.path.isabs(path) and os.access(path, os.X_OK)):
        remedy = "Give the full path of a file that may be executed."
        raise config.mistake("USER_JOB_WRAPPER", f"USER_JOB_WRAPPER names {path}, which cannot be run.", remedy)
    return path


def _private_folders(config: Config) -> Expr | str | None:
    """A plain list of folders, or an expression that gives one."""
    text = config.string("MOUNT_UNDER_SCRATCH")
    return text if text.startswith("/") else config.expression("MOUNT_UNDER_SCRATCH")


def _slot_uids(config: Config) -> range:
    found = re.fullmatch(r"([0-9]{1,10}) *- *([0-9]{1,10})", config.string("SLOT_UID_RANGE"))
    if not found or not 0 < int(found[1]) <= int(found[2]) < 2**31:
        remedy = "Write the first and the last uid, such as 60706-61183."
        raise config.mistake("SLOT_UID_RANGE", "SLOT_UID_RANGE is not a range of user ids.", remedy)
    return range(int(found[1]), int(found[2]) + 1)
