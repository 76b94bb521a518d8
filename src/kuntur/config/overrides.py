"""Settings that `condor_config_val` makes on a running machine: `-set` lasts, and `-rset` ends with the master.

Lasting ones are in HTCondor's layout, so those of a machine that moves to Kuntur stay in force. In
PERSISTENT_CONFIG_DIR, `.config.STARTD` lists names in RUNTIME_CONFIG_ADMIN, and `.config.STARTD.name` holds each line.
"""

import os
import re
from fnmatch import fnmatchcase

from kuntur.config.conditions import KEYWORDS
from kuntur.config.settings import Config
from kuntur.config.syntax import MacroError
from kuntur.config.text import read_text
from kuntur.config.values import as_words
from kuntur.durable import write_whole
from kuntur.errors import KunturError

RUNTIME_SOURCE = "<runtime>"
MAX_SETTING_LENGTH = 2**16
LEVELS = ("WRITE", "ADMINISTRATOR", "CONFIG", "DAEMON")

_SETTING = re.compile(r"\s*([\w.]{1,200})\s*(?:=(.*))?", re.ASCII)


class Setting:
    """`NAME = value`, or with no value the name of one to take back."""

    def __init__(self, text: str, has_value: bool) -> None:
        parts = _SETTING.fullmatch(text) if len(text) <= MAX_SETTING_LENGTH else None
        is_one_line = text.expandtabs(1).isprintable() and not text.rstrip().endswith("\\")
        if not parts or (parts[2] is not None) != has_value or not is_one_line or parts[1].lower() in KEYWORDS:
            form = "'NAME = value'" if has_value else "a name alone"
            raise KunturError(f"{text[:80]!r} is not a setting. Give {form}, on one line of at most 64 KB.")
        self.name: str = parts[1]
        self.value: str | None = parts[2].strip() if has_value else None


def levels_that_may_set(config: Config, name: str) -> list[str]:
    """The permissions whose SETTABLE_ATTRS list has `name`. A caller needs one of them."""

    def patterns(level: str) -> list[str]:
        knob = f"SETTABLE_ATTRS_{level}"
        return config.words(f"{config.subsystem}_{knob}") or config.words(knob)

    return [level for level in LEVELS if any(fnmatchcase(name.lower(), each.lower()) for each in patterns(level))]


def persistent_files(config: Config) -> list[str]:
    """The files of the subsystem's lasting settings, oldest first."""
    if not config.boolean("ENABLE_PERSISTENT_CONFIG"):
        return []
    index = _index_file(config)
    return [f"{index}.{name}" for name in _listed(index)]


def set_persistent(config: Config, setting: Setting) -> None:
    """It takes effect when the config is next loaded."""
    _require(config, "ENABLE_PERSISTENT_CONFIG")
    index = _index_file(config)
    listed = _listed(index)
    stale = [name for name in listed if name.lower() == setting.name.lower()]
    names = [name for name in listed if name not in stale]
    if setting.value is not None:
        _try_out(config, setting.name, setting.value)
        names.append(stale.pop() if stale else setting.name.lower())
        _replace(f"{index}.{names[-1]}", f"{setting.name} = {setting.value}\n")
    _replace(index, f"RUNTIME_CONFIG_ADMIN = {', '.join(names)}\n")
    for name in stale:
        os.unlink(f"{index}.{name}")


class RuntimeSettings:
    """The `-rset` settings of each subsystem."""

    def __init__(self) -> None:
        self._settings: dict[str, dict[str, tuple[str, str]]] = {}

    def set(self, config: Config, setting: Setting) -> None:
        _require(config, "ENABLE_RUNTIME_CONFIG")
        settings = self._settings.setdefault(config.subsystem, {})
        if setting.value is None:
            settings.pop(setting.name.lower(), None)
        else:
            _try_out(config, setting.name, setting.value)
            settings[setting.name.lower()] = (setting.name, setting.value)

    def applied_to(self, config: Config) -> Config:
        settings = self._settings.get(config.subsystem)
        if not settings or not config.boolean("ENABLE_RUNTIME_CONFIG"):
            return config
        return config.with_values(dict(settings.values()), RUNTIME_SOURCE)


def _require(config: Config, switch: str) -> None:
    if not config.boolean(switch):
        raise KunturError(f"{switch} is not True on this machine. Set it in a config file, and run condor_reconfig.")


def _try_out(config: Config, name: str, value: str) -> None:
    """A setting that would stop the daemon from starting is refused now."""
    from kuntur.config.catalog import read_as_its_type

    try:
        trial = config.with_values({name: value}, "The new setting")
        is_advertised = name.lower() in map(str.lower, trial.words(f"{config.subsystem}_ATTRS"))
        read_as_its_type(trial, name, "expression" if is_advertised else "")
    except MacroError as error:
        raise error.at("The new setting", 0) from None


def _index_file(config: Config) -> str:
    folder = config.path("PERSISTENT_CONFIG_DIR")
    if not folder:
        raise config.mistake(
            "ENABLE_PERSISTENT_CONFIG",
            "Persistent settings have nowhere to go.",
            "Set PERSISTENT_CONFIG_DIR to a folder that only the master's account can write.",
        )
    return os.path.join(folder, f".config.{config.local_name or config.subsystem}")


def _listed(index: str) -> list[str]:
    try:
        folder = os.stat(os.path.dirname(index))
    except FileNotFoundError:
        return []
    if folder.st_mode & 0o002:
        raise KunturError(
            f"Anyone can write to {os.path.dirname(index)}, the PERSISTENT_CONFIG_DIR. Run chmod o-w on it."
        )
    return as_words(read_text(index).partition("=")[2]) if os.path.exists(index) else []


def _replace(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), 0o755, exist_ok=True)
    write_whole(path, text, 0o644)
