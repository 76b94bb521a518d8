import time

import pytest

from kuntur.config import Config
from kuntur.errors import InputError
from kuntur.security.advice import host_trust_findings, rule_findings
from kuntur.security.claims import Claims
from kuntur.security.policy import LEVELS, Policy
from kuntur.security.rules import ANONYMOUS, Party, Place, Rule, locate

NODE = Place(("192.0.2.7",), ("node7.example.org",))
ALICE = Party("alice@example.org", NODE, is_vouched=True)
NOBODY = Party(ANONYMOUS, NODE)


def holder(kind, identity="guest@example.org", **claims):
    return Party(identity, NODE, Claims(identity, "abc", "pool", 0, "", "", kind=kind, **claims))


def policy(text="", revoked=()):
    return Policy(Config.from_text(text, "COLLECTOR"), revoked)


def permissions(party, text=""):
    return " ".join(level for level in LEVELS if not policy(text).refusal(party, level))


@pytest.mark.parametrize(
    "entry",
    [
        *("*", "*/*", "alice@*", "*@example.org", "alice@EXAMPLE.org", "al*@*.org", "alice/*", "NODE7.example.org"),
        *("*.example.org", "node7.example.org.", "192.0.2.7", "192.0.*", "192.0.2.0/24", "192.0.2.0/255.255.255.0"),
        *("alice@example.org/*.example.org", "alice@*/192.0.2.0/24", "*/192.0.2.*"),
    ],
)
def test_an_entry_matches_by_identity_name_address_or_network(entry):
    assert Rule(entry).matches(ALICE)


@pytest.mark.parametrize(
    "entry",
    [
        *("Alice@example.org", "alice@example.com", "lice@*", "alice", "node7", "example.org", "192.0.2.70"),
        *("192.0.3.0/24", "alice@*/198.51.100.*", "bob@*/*", "2001:db8::/32", "node?.example.org", "[a]lice@*"),
    ],
)
def test_an_entry_matches_nothing_more(entry):
    assert not Rule(entry).matches(ALICE)


def test_a_host_name_that_looks_like_an_address_does_not_pass_for_one():
    assert not Rule("10.0.*").matches(Party("a@b", Place(("192.0.2.7",), ("10.0.example.org",))))


def test_a_name_counts_only_if_it_leads_to_the_address():
    assert "localhost" in locate("127.0.0.1", ["localhost"]).names
    assert "127.0.0.2" not in locate("127.0.0.1", ["127.0.0.2"]).names


@pytest.mark.parametrize("entry", ["+netgroup", "alice@x/10.0.0.0/99", "10.0.0.0/99", "/host"])
def test_an_entry_that_cannot_be_enforced_is_refused_at_its_line(entry):
    with pytest.raises(InputError, match="line 2: In DENY_WRITE"):
        policy(f"\nDENY_WRITE = {entry}")


@pytest.mark.parametrize(
    ("party", "expected"),
    [
        (holder("worker"), "READ DAEMON ADVERTISE_MASTER ADVERTISE_STARTD"),
        (holder("access"), "READ DAEMON ADVERTISE_MASTER ADVERTISE_SCHEDD"),
        (holder("user"), "READ WRITE"),
        (holder("administrator"), "READ WRITE ADMINISTRATOR CONFIG"),
        (holder(""), "READ WRITE"),
        (holder("", "condor@example.org"), "READ WRITE DAEMON ADVERTISE_MASTER ADVERTISE_STARTD"),
        (holder("", "condor@example.org", scope="condor:/ADVERTISE_STARTD"), "READ ADVERTISE_STARTD"),
        (holder("from the future"), ""),
        (holder("administrator", expires_at=int(time.time())), ""),
        (ALICE, "READ WRITE"),
        (NOBODY, ""),
    ],
)
def test_with_no_rules_each_party_has_what_its_kind_carries(party, expected):
    assert permissions(party) == expected


@pytest.mark.parametrize("hosts", ["*", "*.example.org", "192.0.2.0/24", "*@*/node7.example.org"])
def test_a_host_name_alone_never_grants_more_than_read(hosts):
    rules = "".join(f"ALLOW_{level} = {hosts}\n" for level in LEVELS)
    assert permissions(NOBODY, rules) == "READ"
    assert permissions(ALICE, rules) == permissions(holder(""), rules) == "READ WRITE"


def test_no_rule_widens_a_tokens_kind_or_lets_one_with_no_kind_be_an_access_point():
    rules = "".join(f"ALLOW_{level} = guest@example.org\n" for level in LEVELS)
    assert permissions(holder("user"), rules) == "READ WRITE"
    assert permissions(holder(""), rules).split() == [level for level in LEVELS if level != "ADVERTISE_SCHEDD"]


@pytest.mark.parametrize(
    ("text", "party", "level", "reason"),
    [
        ("ALLOW_WRITE = bob@*", ALICE, "WRITE", "no entry of ALLOW_WRITE matches"),
        ("HOSTALLOW_WRITE = 10.*", ALICE, "WRITE", "no entry of ALLOW_WRITE matches"),
        ("ALLOW_WRITE = *\nALLOW_WRITE_COLLECTOR = bob@*", ALICE, "WRITE", "no entry of ALLOW_WRITE_COLLECTOR"),
        ("ALLOW_WRITE = *\nDENY_WRITE = alice@*", ALICE, "WRITE", "DENY_WRITE has the entry alice@*"),
        ("DENY_READ = *.example.org", ALICE, "WRITE", "DENY_READ has the entry *.example.org"),
        ("ALLOW_DAEMON = 10.*", holder("worker"), "ADVERTISE_STARTD", "no entry of ALLOW_DAEMON matches"),
        ("DENY_DAEMON = guest@*\nDENY_ADVERTISE_STARTD = x@y", holder("worker"), "ADVERTISE_STARTD", "DENY_DAEMON"),
        ("ALLOW_DAEMON = 192.0.2.*", holder(""), "DAEMON", "the entry 192.0.2.* of ALLOW_DAEMON names no identity"),
        ('SEC_TOKEN_REVOCATION_EXPR = jti == "abc"', holder("user"), "READ", "SEC_TOKEN_REVOCATION_EXPR revokes"),
        ("SEC_TOKEN_MAX_AGE = 60", holder("user"), "READ", "its token abc is older than SEC_TOKEN_MAX_AGE"),
        ("ALLOW_READ = *\nSEC_DEFAULT_AUTHENTICATION = required", NOBODY, "READ", "it showed no token"),
    ],
)
def test_a_refusal_names_the_identity_and_the_rule(text, party, level, reason):
    assert (
        policy(text)
        .refusal(party, level)
        .startswith(f"{party.identity} at 192.0.2.7 is refused {level} permission: {reason}")
    )


def test_who_may_write_may_read_and_who_may_administer_may_write():
    assert permissions(ALICE, "ALLOW_READ = x@y\nALLOW_WRITE = x@y\nALLOW_ADMINISTRATOR = alice@*") == (
        "READ WRITE ADMINISTRATOR"
    )


def test_a_revoked_token_has_nothing():
    assert "its token abc was revoked" in policy(revoked=["abc"]).refusal(holder("user"), "READ")


def test_a_config_that_trusts_only_host_names_is_told_which_tokens_to_issue():
    text = "CONDOR_HOST = cm.example.org\nALLOW_WRITE = *.example.org"
    workers, access_points = host_trust_findings(Config.from_text(text))
    assert workers.line == 2
    assert "kuntur token worker" in workers.remedy
    assert "kuntur join cm.example.org" in workers.remedy
    assert "kuntur token access" in access_points.remedy


@pytest.mark.parametrize("text", ["", "use SECURITY : Recommended", "ALLOW_WRITE = 127.0.0.1", "ALLOW_DAEMON = a@b c"])
def test_a_config_that_names_identities_or_only_this_machine_gets_no_such_advice(text):
    assert host_trust_findings(Config.from_text(text)) == []


@pytest.mark.parametrize("name", ["DENY_WRITE_STARTD", "STARTD.DENY_READ", "ALLOW_ADMINISTRATOR_NEGOTIATOR"])
def test_a_rule_for_a_daemon_with_no_port_is_refused_if_it_keeps_someone_out(name):
    with pytest.raises(InputError, match=f"in place of {name}"):
        rule_findings(Config.from_text(f"{name} = a@b"))


def test_any_other_rule_for_such_a_daemon_is_reported_as_having_no_effect():
    (finding,) = rule_findings(Config.from_text("ALLOW_WRITE_STARTD = a@b\nALLOW_WRITE_SCHEDD = a@b"))
    assert "ALLOW_WRITE_STARTD has no effect" in str(finding)
