"""What a config that was written to trust host names needs in their place."""

from kuntur.config import Config
from kuntur.errors import Finding
from kuntur.security.policy import Policy, own_place
from kuntur.security.rules import Party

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
