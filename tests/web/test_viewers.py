from types import SimpleNamespace

import pytest

from kuntur.config import Config
from kuntur.manager.authority import KnownCaller
from kuntur.manager.web.viewers import Viewer
from kuntur.security.policy import Policy
from kuntur.security.rules import Party, Place

INSIDE, OUTSIDE = Place(("192.0.2.1",)), Place(("198.51.100.1",))


@pytest.mark.parametrize(
    ("command_at", "browser_at", "is_trusted"),
    [(INSIDE, INSIDE, True), (INSIDE, OUTSIDE, False), (OUTSIDE, INSIDE, False)],
)
def test_the_rules_must_allow_both_where_the_command_ran_and_where_the_browser_is(command_at, browser_at, is_trusted):
    policy = Policy(Config.from_text("ALLOW_WRITE = 192.0.2.*\nALLOW_ADMINISTRATOR = boss@*/192.0.2.*"))
    authority = SimpleNamespace(policy=policy, refusal=lambda caller, needs: policy.refusal(caller.party, needs))
    caller = KnownCaller("boss@example.org", "", True, party=Party("boss@example.org", command_at, is_vouched=True))
    viewer = Viewer(SimpleNamespace(authority=authority), caller, browser_at)
    assert not viewer.refusal("READ")
    assert (not viewer.refusal("WRITE"), viewer.caller.is_administrator) == (is_trusted, is_trusted)
