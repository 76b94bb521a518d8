"""What a job learns from the slot that it gets: `$$(...)` in its attributes, and the MachineAttr attributes."""

import re

from kuntur.classad import ERROR, UNDEFINED, ClassAd, parse, to_wire, unparse
from kuntur.classad.limits import MAX_STEPS, MAX_STRING
from kuntur.classad.meter import METER
from kuntur.classad.wire import WireAd
from kuntur.errors import KunturError
from kuntur.queue.attributes import is_name, sound
from kuntur.queue.job import Job
from kuntur.queue.recurring import Recurring
from kuntur.queue.rules import SiteRules

_MACRO = re.compile(r"\$\$\((?:\[(?P<expression>(?:(?!\$\$\().)*?)\]|(?P<name>[\w.]+)(?::(?P<default>[^()]*))?)\)")
_MOST_REMEMBERED = 100
_MOST_MACROS = 1000
_SIZE = frozenset({"Cpus", "SlotWeight"})
_SIZE_REMEMBERED = {name: f"MachineAttr{name}0" for name in _SIZE}
_WISHES = ("JobMachineAttrs", "JobMachineAttrsHistoryLength")
_asks_to_remember = Recurring(_WISHES, lambda ad, now: any(name in ad for name in _WISHES))


def has_macros(job: Job) -> bool:
    return b"$$(" in job.cluster.shared or b"$$(" in job.row


def expand(ad: ClassAd, slot: ClassAd, now: float) -> WireAd:
    """The job's attributes that have macros, with the slot's values in their place."""
    expanded: WireAd = {}

    count = size = 0
    last_step = METER.steps + MAX_STEPS

    def within_limits(macro: re.Match[str]) -> str:
        nonlocal count, size
        text = value_of(macro)
        count, size = count + 1, size + len(text)
        if count > _MOST_MACROS or size > MAX_STRING or METER.steps > last_step:
            raise KunturError(f"Its $$() macros are past the limit of {_MOST_MACROS}, 1 MB or {MAX_STEPS:,} steps.")
        return text

    def value_of(macro: re.Match[str]) -> str:
        name = macro["name"]
        if name and name.upper() == "DOLLARDOLLAR":
            return "$$"
        value = slot.evaluate(name, ad, now) if name else parse(macro["expression"]).evaluate(ad, slot, now)
        if value is UNDEFINED or value is ERROR:
            if macro["default"] is None:
                raise KunturError(f"Cannot expand {macro[0][:200]}: {slot.string('Name')} gives it no value.")
            return macro["default"]
        text = value if isinstance(value, str) else unparse(value)
        if name:
            expanded[f"MATCH_{name}"] = text
        return text

    for name, value in ad.to_wire().items():
        if isinstance(value, str) and "$$(" in value:
            expanded[name] = _MACRO.sub(within_limits, value)
    return sound(expanded)


def remembers_only_size(job: Job, rules: SiteRules, now: float) -> bool:
    """Then `remembered` is this slot's Cpus and SlotWeight at most."""
    is_usual = rules.machine_attributes_kept == 1 and _SIZE.issuperset(rules.machine_attributes)
    return is_usual and not _asks_to_remember(job.cluster, job.ad, now)


def size_remembered(cpus: float, rules: SiteRules) -> WireAd:
    """`remembered`, for a job that `remembers_only_size` and a slot that weighs its cores."""
    return dict.fromkeys(map(_SIZE_REMEMBERED.__getitem__, rules.machine_attributes), cpus)


def remembered(job: Job, slot: ClassAd, rules: SiteRules, now: float) -> WireAd:
    """MachineAttrX0 for each attribute X that the job or the site asks for, with earlier values moved up by one."""
    ad = job.ad
    asked = ad.string("JobMachineAttrs").replace(",", " ").split()[:_MOST_REMEMBERED]
    names = [*rules.machine_attributes, *filter(is_name, asked)]
    depth = min(_MOST_REMEMBERED, max(rules.machine_attributes_kept, ad.integer("JobMachineAttrsHistoryLength")))
    kept: WireAd = {}
    for name in names if depth else ():
        for age in range(1, depth):
            if (earlier := ad.get(f"MachineAttr{name}{age - 1}")) is not None:
                kept[f"MachineAttr{name}{age}"] = to_wire(earlier)
        kept[f"MachineAttr{name}0"] = to_wire(slot.evaluate(name, ad, now))
    return kept
