"""Sending jobs to other pools, and taking theirs."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob("FLOCK_TO", "list", "", "The managers of the pools that may run this access point's jobs, best first."),
    Knob("FLOCK_PATIENCE", "number", "2", "Seconds that jobs wait at home, and at each step of FLOCK_TO, for a slot."),
    Knob("FLOCK_INCREMENT", "integer", "1", "How many pools of FLOCK_TO each step adds."),
    Knob("MIN_FLOCK_LEVEL", "integer", "0", "How many pools the first step has, if that is more."),
    Knob("FLOCK_BY_DEFAULT", "boolean", "true", "If false, a job flocks only to the pools that its FlockTo names."),
    Knob("FLOCK_REQUIREMENTS", "expression", "true", "Only jobs for which it is true flock."),
    Knob("FLOCK_FROM", "list", None, "Who may send guests here: identities and hosts, as in the ALLOW rules."),
    Knob("FLOCK_ACCOUNTING_GROUPS", "list", "", "The accounting groups that guests may claim here, or * for any."),
    Knob("FLOCK_RUN_AS_OWNER", "boolean", "false", "Let a guest of this UID_DOMAIN run as its owner's local account."),
)
