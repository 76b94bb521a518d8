"""What a job has for the attributes of a rule that it does not meet, for `kuntur why`."""

from kuntur.classad import ClassAd, parse, unparse
from kuntur.config.attributes import attribute_names

_MOST_SHOWN = 6


def values_read(job: ClassAd, rule: str, now: float) -> str:
    names = attribute_names(rule)[:_MOST_SHOWN]
    told = [f"{name} is {unparse(parse(name).evaluate(job, now=now))[:80]}" for name in names]
    return f"For the job, {', '.join(told)}." if told else ""
