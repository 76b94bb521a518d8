"""What a worker offers, and the part of it that one job gets."""

import msgspec

from kuntur.classad.wire import WireAd


class SlotSpec(msgspec.Struct, omit_defaults=True):
    """A static or partitionable slot as if nothing ran in it. Its state and its dynamic slots follow from claims."""

    id: int
    ad: WireAd
    resources: dict[str, int | float]
    """Cpus, Memory in MB, Disk in KB, and any others, by their names in the ad."""
    is_partitionable: bool = False
    units: dict[str, list[str]] = {}
    """For a resource whose units have names, such as GPUs, those names."""


class Claim(msgspec.Struct, omit_defaults=True, gc=False):
    """Claims that are alike share their dicts, so never change one in place."""

    slot: int
    number: int
    """The N of a dynamic slot `slot1_N`; 0 for a static slot."""
    resources: dict[str, int | float]
    units: dict[str, list[str]] = {}
