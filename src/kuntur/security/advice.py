"""What to tell a site whose ALLOW and DENY rules were written for HTCondor's daemons."""

import re

from kuntur.config import Config
from kuntur.errors import Finding, InputError
from kuntur.security.policy import LEVELS, Policy, own_place
from kuntur.security.rules import Party

_FOR_ONE_DAEMON = re.compile(
    rf"((?P<prefix>STARTD|NEGOTIATOR)\.)?(HOST)?(?P<verb>ALLOW|DENY)_(?P<level>{'|'.join(LEVELS)})"
    r"(_(?P<suffix>STARTD|NEGOTIATOR))?"
)
_JOIN = "then on that machine: kuntur join {manager} --token-file"
_NEEDS = {
    "worker": (
        ("ADVERTISE_STARTD", "WRITE"),
        f"For workers, run on the manager: kuntur token worker > worker.token; {_JOIN} worker.token",
    ),
    "access": (
        ("ADVERTISE_SCHEDD", "WRITE"),
        f"For access points, run on the manager: kuntur token access > access.token; {_JOIN} access.token",
    ),
    "administrator": (
        ("ADMINISTRATOR",),
        "To administer from there, run on the manager: kuntur token administrator NAME; save it in ~/.condor/tokens.d",
    ),
}


def rule_findings(config: Config) -> list[Finding]:
    """Raises InputError if ignoring a rule would let someone in."""
    return _rules_for_absent_ports(config) + host_trust_findings(config)


def _rules_for_absent_ports(config: Config) -> list[Finding]:
    findings = []
    for line in config.definitions.values():
        found = _FOR_ONE_DAEMON.fullmatch(line.name.upper())
        if found and (daemon := found["prefix"] or found["suffix"]) and line.value:
            general = f"{found['verb']}_{found['level']}"
            problem = f"Kuntur's {daemon} has no port of its own, and so no rules of its own."
            if found["verb"] == "DENY" or found["level"] in ("ADMINISTRATOR", "CONFIG"):
                raise InputError(line.file, line.line, problem, f"Write {general} in place of {line.name}.")
            findings.append(Finding(line.file, line.line, problem, f"{line.name} has no effect. Remove it."))
    return findings


def host_trust_findings(config: Config) -> list[Finding]:
    """One for each kind of token that the hosts in the ALLOW lists now need."""
    policy, here = Policy(config), Party("anyone@here", own_place(config))
    manager = next(iter(config.words("COLLECTOR_HOST")), "MANAGER")
    findings = []
    for levels, remedy in _NEEDS.values():
        knob, rules = next((policy.allow[level] for level in levels if policy.allow[level][1]), ("", []))
        others = [rule.text for rule in rules if not rule.matches(here) or (rule.host != "*" and rule.is_wide)]
        if others and not any(rule.names_identity for rule in rules):
            problem = f"{knob} trusts {others[0]} by its address or name, and without a token that grants only READ."
            findings.append(Finding(*config.origin(knob), problem, remedy.format(manager=manager)))
    return findings
