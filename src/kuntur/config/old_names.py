"""Names that sites still have, from older releases and from advice that circulates."""

MISSPELLINGS = ("priority_half_life",)
"""Aliases that HTCondor does not have."""

ALIASES = {"priority_halflife": "priority_half_life", "slot_weight": "slotweight", "is_owner": "isowner"}
"""Each knob's other spelling, which counts when the knob itself is not set."""

_OLD_PREFIXES = {"allow_": "hostallow_", "deny_": "hostdeny_"}


def old_list_name(key: str) -> str | None:
    """The old name of a list knob. A site's items under both names count."""
    if key.endswith(("startd_attrs", "submit_attrs")):
        return key.removesuffix("attrs") + "exprs"
    if key == "startd_job_attrs":
        return "startd_job_exprs"
    if key == "startd_slot_attrs":
        return "startd_slot_exprs"
    return next((old + key.removeprefix(new) for new, old in _OLD_PREFIXES.items() if key.startswith(new)), None)


def modern_name(key: str) -> str:
    """The knob that a name stands for: itself, unless it is an old one."""
    guesses = [key.removeprefix("host"), key.removesuffix("exprs") + "attrs", *ALIASES]
    return next((guess for guess in guesses if key in (old_list_name(guess), ALIASES.get(guess))), key)
