"""The two-sided match."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd
from kuntur.classad.expr import Expr
from kuntur.classad.values import is_true

# Specialising costs about as much as a few hundred matches.
_MISSES_BEFORE_SPECIALIZING = 256
_MOST_MATCHERS = 6


def matches(a: ClassAd, b: ClassAd, now: float | None = None) -> bool:
    """Whether each ad's Requirements hold with the other as its target. Fastest with the job as `a`."""
    own = a.own
    if "requirements" in own:
        requirements = own["requirements"]
    elif a.parent is not None:
        requirements = a.parent.own.get("requirements") or a.parent.get("requirements") or False
    else:
        return False
    if type(requirements) is not Expr:
        return is_true(requirements) and is_true(b.evaluate("Requirements", a, now))
    for matcher in requirements.matchers:
        verdict = matcher(a, b, now)
        if verdict is not None:
            return verdict
    requirements.misses += 1
    if requirements.misses % _MISSES_BEFORE_SPECIALIZING == 0:
        _specialize(requirements, a, b, now)
    return is_true(requirements.evaluate(a, b, now)) and is_true(b.evaluate("Requirements", a, now))


def _specialize(requirements: Expr, a: ClassAd, b: ClassAd, now: float | None) -> None:
    rounds = requirements.misses // _MISSES_BEFORE_SPECIALIZING
    if rounds > 2 * _MOST_MATCHERS and rounds % 32:  # The ads are too varied for it to pay often.
        return
    from kuntur.classad.specializer import specialize

    if matcher := specialize(a, b, now):
        requirements.matchers = (matcher, *requirements.matchers[: _MOST_MATCHERS - 1])
