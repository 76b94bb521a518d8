"""Answers condor_config_val: what a daemon's config holds, and who may change it."""

import logging
import re
from collections.abc import Callable

from kuntur.config import Config
from kuntur.config.listing import Listing, Row, list_all, list_named
from kuntur.config.overrides import RuntimeSettings, Setting, levels_that_may_set, set_persistent
from kuntur.errors import KunturError
from kuntur.protocol.message import Refusal
from kuntur.protocol.settings import ChangeSetting, ListSettings, SettingsListed

MAX_NAMES = 1000

_PASSWORD = re.compile(r"(://[^\s:/@]{0,200}:|\bpassword=)(?:[^\s@]{1,500}(?=@)|(?<==)[^\s&]+)")
_log = logging.getLogger(__name__)


def list_settings(config: Config, request: ListSettings) -> SettingsListed:
    if len(request.names) > MAX_NAMES:
        raise Refusal(f"A daemon can be asked for at most {MAX_NAMES:,} names at once.")
    sources, rows = list_named(config, request.names) if request.names else list_all(config, expands=True)
    return SettingsListed(Listing(sources, [row and _without_passwords(row) for row in rows]))


def _without_passwords(row: Row) -> Row:
    """Anyone who may read the pool can ask, and a database's URL may hold its password."""
    return row._replace(raw=_PASSWORD.sub(r"\1***", row.raw), expanded=_PASSWORD.sub(r"\1***", row.expanded))


def change_setting(
    config: Config, runtime: RuntimeSettings, request: ChangeSetting, identity: str, refusal: Callable[[str], str]
) -> None:
    """`refusal` says why the caller lacks a permission, or nothing if they have it."""
    try:
        setting = Setting(request.text, request.has_value)
        _authorise(config, setting.name, refusal)
        if request.is_persistent:
            set_persistent(config, setting)
        else:
            runtime.set(config, setting)
    except (KunturError, OSError) as error:
        _log.warning("%s could not change the config of %s: %s", identity, config.subsystem, error)
        raise error if isinstance(error, Refusal) else Refusal(str(error)) from None
    how = ("set" if request.has_value else "unset") + ("" if request.is_persistent else " until a restart")
    _log.info("%s has %s, for %s: %s", identity, how, config.subsystem, request.text[:200])


def _authorise(config: Config, name: str, refusal: Callable[[str], str]) -> None:
    reasons = [refusal(level) for level in levels_that_may_set(config, name)]
    if not reasons:
        knob = f"{config.subsystem}.SETTABLE_ATTRS_ADMINISTRATOR"
        raise Refusal(f"No SETTABLE_ATTRS list has {name}. Add it to {knob} in that machine's config.", "denied")
    if all(reasons):
        raise Refusal(reasons[0], "denied")
