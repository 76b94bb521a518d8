"""Whether a party has a permission: what its token carries, narrowed by the config's ALLOW and DENY rules."""

import time
from collections.abc import Collection

import msgspec

from kuntur.classad import ClassAd, is_true
from kuntur.config import Config
from kuntur.errors import InputError, KunturError
from kuntur.security.claims import OWN, Claims
from kuntur.security.rules import Party, Place, Rule

ADVERTISING = ("ADVERTISE_MASTER", "ADVERTISE_SCHEDD", "ADVERTISE_STARTD")
LEVELS = ("READ", "WRITE", "ADMINISTRATOR", "CONFIG", "DAEMON", *ADVERTISING)
FLOCKING = "FLOCK"
"""Sending guests from another pool. FLOCK_FROM is its ALLOW rule, and it implies no other permission."""

# Whoever is allowed one of these is allowed the key too.
_IMPLIED_BY = {
    "READ": ("WRITE", "ADMINISTRATOR", "CONFIG", "DAEMON", *ADVERTISING),
    "WRITE": ("ADMINISTRATOR", "DAEMON"),
}
_CARRIED = {
    "worker": {"READ", "DAEMON", "ADVERTISE_MASTER", "ADVERTISE_STARTD"},
    "access": {"READ", "DAEMON", "ADVERTISE_MASTER", "ADVERTISE_SCHEDD"},
    "user": {"READ", "WRITE"},
    "administrator": {"READ", "WRITE", "ADMINISTRATOR", "CONFIG"},
    "flock": {FLOCKING},
    "": {*LEVELS, FLOCKING} - {"ADVERTISE_SCHEDD"},
}
_KIND_FOR = {
    "WRITE": "user",
    "ADMINISTRATOR": "administrator",
    "CONFIG": "administrator",
    "ADVERTISE_SCHEDD": "access",
    FLOCKING: "flock",
}
_DAEMONS_BY_DEFAULT = [Rule("condor@*"), Rule("condor_pool@*")]


def token_command(level: str) -> str:
    """The command that issues a token with this permission."""
    kind = _KIND_FOR.get(level, "user" if level == "READ" else "worker")
    return f"kuntur token {kind}" + (" NAME" if kind in ("user", "administrator") else "")


class Policy:
    def __init__(self, config: Config, revoked: Collection[str] = ()) -> None:
        self.allow = {level: _rules(config, "ALLOW", level) for level in LEVELS}
        self.deny = {level: _rules(config, "DENY", level) for level in LEVELS}
        self.allow[FLOCKING], self.deny[FLOCKING] = _entries(config, "FLOCK_FROM"), self.deny["WRITE"]
        every = [rule for lists in (self.allow, self.deny) for _, rules in lists.values() for rule in rules]
        self.host_names = frozenset(rule.host for rule in every if rule.is_by_name)
        """If there are any, a party's place needs its names."""
        self._revoked = frozenset(revoked)
        self._oldest = config.integer("SEC_TOKEN_MAX_AGE")
        self._revocation = config.expression("SEC_TOKEN_REVOCATION_EXPR")
        wanted = config.string("SEC_READ_AUTHENTICATION") or config.string("SEC_DEFAULT_AUTHENTICATION")
        self._reading_needs_token = wanted.upper() == "REQUIRED"

    def refusal(self, party: Party, level: str) -> str:
        """Why `party` lacks the permission, or nothing if it has it."""
        if party.is_owner or (party.claims and party.claims.kind == OWN):
            return ""
        reason = self._lack(party, level) or self._denial(party, level) or self._omission(party, level)
        return reason and _sentence(party, level, reason)

    def objection(self, party: Party, level: str) -> str:
        """Only what the rules hold against a party that another machine has found to have the permission."""
        reason = self._denial(party, level) or self._omission(party, level, is_established=True)
        return reason and _sentence(party, level, reason)

    def lapse(self, claims: Claims) -> str:
        """Why a token no longer counts, or nothing if it does."""
        if claims.has_expired:
            return f"its token {claims.id} expired at {time.strftime('%F %T %Z', time.localtime(claims.expires_at))}"
        if 0 < self._oldest < time.time() - claims.issued_at:
            return f"its token {claims.id} is older than SEC_TOKEN_MAX_AGE"
        if claims.id in self._revoked:
            return f"its token {claims.id} was revoked"
        if self._revocation and is_true(self._revocation.evaluate(ClassAd(msgspec.to_builtins(claims)))):
            return f"SEC_TOKEN_REVOCATION_EXPR revokes its token {claims.id}"
        return ""

    def _lack(self, party: Party, level: str) -> str:
        claims = party.claims
        remedy = f"'{token_command(level)}' on the manager issues one that does"
        if party.is_vouched:
            return "only daemons have it" if level == "DAEMON" or level in ADVERTISING else ""
        if claims is None:
            if level != "READ":
                return f"it showed no token, and a host name alone grants no more than READ; {remedy}"
            if self._reading_needs_token:
                return f"it showed no token, and SEC_READ_AUTHENTICATION or its default is REQUIRED; {remedy}"
            if not self.allow["READ"][1] and not _is_local(party.place):
                return f"it showed no token, and ALLOW_READ names no host; {remedy}"
            return ""
        if lapse := self.lapse(claims):
            return lapse
        if level not in _CARRIED.get(claims.kind, ()):
            return (
                f"its token, of {f'the kind {claims.kind}' if claims.kind else 'no kind'}, does not carry it; {remedy}"
            )
        scope = {word.removeprefix("condor:/") for word in claims.scope.split()}
        covering = {level, *_IMPLIED_BY.get(level, ()), *(["DAEMON"] if level in ADVERTISING else [])}
        if scope and not scope & covering:
            return f"its token is limited to {', '.join(sorted(scope))}"
        return ""

    def _denial(self, party: Party, level: str) -> str:
        # Who may not read may not do more, and likewise for writing.
        lesser = [one for one, greater in _IMPLIED_BY.items() if level in greater]
        lesser += ["DAEMON"] * (level in ADVERTISING)
        for knob, rules in (self.deny[one] for one in (level, *lesser)):
            for rule in rules:
                if rule.matches(party):
                    return f"{knob} has the entry {rule.text}"
        return ""

    def _omission(self, party: Party, level: str, is_established: bool = False) -> str:
        knob, rules = self.allow[level]
        if is_established or level in ("READ", "WRITE") or (party.claims and party.claims.kind):
            greater = _IMPLIED_BY.get(level, ()) if party.claims or party.is_vouched else ()
            rules = rules and rules + [rule for one in greater for rule in self.allow[one][1]]
            return "" if not rules or any(rule.matches(party) for rule in rules) else f"no entry of {knob} matches"
        # Nothing but a rule grants this party the permission, so the rule must say who.
        if not rules and (level == "DAEMON" or level in ADVERTISING):
            rules = _DAEMONS_BY_DEFAULT
        matching = [rule for rule in rules if rule.matches(party)]
        if any(rule.names_identity for rule in matching):
            return ""
        remedy = f"add {party.identity} to it, or use a token from '{token_command(level)}'"
        if matching:
            return f"the entry {matching[0].text} of {knob} names no identity, and so grants only READ; {remedy}"
        return f"no entry of {knob} matches; {remedy}"


def own_place(config: Config) -> Place:
    """This machine, by every name that its rules may use for it."""
    names = {"localhost", config.string("FULL_HOSTNAME").lower(), config.string("HOSTNAME").lower()}
    addresses = filter(None, map(config.get, ("IP_ADDRESS", "IPV4_ADDRESS", "IPV6_ADDRESS")))
    return Place(("127.0.0.1", "::1", *addresses), tuple(names))


def _is_local(place: Place) -> bool:
    return place.addresses[0].startswith("127.") or place.addresses[0] == "::1"


def _sentence(party: Party, level: str, reason: str) -> str:
    return f"{party.identity} at {party.place.addresses[0]} is refused {level} permission: {reason}."


def _rules(config: Config, verb: str, level: str) -> tuple[str, list[Rule]]:
    """The knob that speaks for `level`, and its entries."""
    general = f"{verb}_{level}"
    particular = f"{general}_{config.subsystem}"
    knob, rules = _entries(config, particular if config.is_set(particular) else general)
    return _rules(config, verb, "DAEMON") if not rules and level in ADVERTISING else (knob, rules)


def _entries(config: Config, knob: str) -> tuple[str, list[Rule]]:
    try:
        return knob, [Rule(word) for word in config.words(knob)] if config.is_set(knob) else []
    except InputError:
        raise
    except KunturError as error:
        remedy = "Write entries such as alice@example.org, *.example.org, 10.0.0.0/8 or condor@*/10.0.*."
        raise config.mistake(knob, f"In {knob}, {error}.", remedy) from None
