"""What condor_config_val asks of a machine's master."""

from kuntur.config.listing import Listing
from kuntur.protocol.admin import MasterRequest
from kuntur.protocol.message import Done, Message


class SettingsListed(Message):
    listing: Listing


class ListSettings(MasterRequest[SettingsListed]):
    """The values that a daemon has now. With no names, all of them."""

    needs = "READ"
    subsystem: str
    names: list[str] = []


class ChangeSetting(MasterRequest[Done]):
    """It takes effect at the next reconfig. The daemon's SETTABLE_ATTRS lists say which further permission it needs."""

    needs = "READ"
    subsystem: str
    text: str
    """`NAME = value`, or the name alone to take the setting back."""
    has_value: bool
    is_persistent: bool
