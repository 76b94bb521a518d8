"""Finds lines that do nothing: misspelt knobs, knobs with no effect, and policy that nothing reads."""

import re
from collections.abc import Iterator

from kuntur.config.attributes import attribute_names, job_attributes, machine_attributes
from kuntur.config.catalog import SUBSYSTEMS, catalog
from kuntur.config.detected import DETECTED
from kuntur.config.loader import ENVIRONMENT
from kuntur.config.old_names import MISSPELLINGS, modern_name
from kuntur.config.safeguards import is_refused
from kuntur.config.spelling import nearest
from kuntur.config.survey import Line, Survey, is_rule_set, macros_in
from kuntur.config.values import evaluate_constant
from kuntur.errors import Finding

MAX_NAMES_COMPARED = 300

_POLICY_KNOBS = (
    *("PREEMPTION_REQUIREMENTS", "PREEMPTION_RANK", "NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK"),
    *("WANT_SUSPEND", "WANT_VACATE", "WANT_HOLD", "MaxJobRetirementTime", "MachineMaxVacateTime", "CLAIM_WORKLIFE"),
    *("SYSTEM_PERIODIC_HOLD", "SYSTEM_PERIODIC_RELEASE", "SYSTEM_PERIODIC_REMOVE"),
    *("START", "RANK", "SUSPEND", "CONTINUE", "PREEMPT", "KILL"),
)

# The knob that sets something up, and the list that must name it.
_MEMBERSHIPS = (
    (r"startd_cron_(\w+)_executable", "STARTD_CRON_JOBLIST"),
    (r"job_transform_(\w+)", "JOB_TRANSFORM_NAMES"),
    (r"job_router_route_(\w+)", "JOB_ROUTER_ROUTE_NAMES"),
    (r"submit_requirement_(\w+)(?<!_reason)(?<!_is_warning)", "SUBMIT_REQUIREMENT_NAMES"),
)

# The stock terms for writing policies, which configs define whether or not they use them.
_HELPER_MACROS = (
    r"minute|hour|(state|activity|benchmark)timer|(is)?(standard|vanilla|mpi|vm)|(small|medium|big)job"
    r"|(background|high)load|(start|continue)idletime|max(suspend|vacate)time"
    r"|(cpu|keyboard|console|machine)(not)?(busy|idle)|justcpu|ispvm"
)

_WHY_NO_EFFECT = (
    (
        r"sec_.*|gsi_.*|.*auth.*|kerberos_.*",
        "It always authenticates, with its own tokens, and encrypts network traffic.",
    ),
    (r".*_(interval|delay)|.*timeslice", "It acts on events, and has no cycle to tune."),
    (r"ccb_.*|.*(low|high)port|private_network_.*", "Workers dial out, and need no open port."),
    (r".*(shadow|starter|procd).*", "It starts no daemon for a job."),
)


def name_findings(survey: Survey, counts_accepted: bool) -> Iterator[Finding]:
    compared = 0
    for line in survey.lines:
        if not line.is_written:
            continue
        yield from _prefix_findings(survey, line)
        if is_refused(survey, line):
            continue
        if line.entry is not None and line.is_supported:
            yield from _supported_findings(survey, line, counts_accepted)
        elif line.key in survey.read or line.key in DETECTED:
            continue
        elif line.entry is not None:
            yield from _no_effect(line)
        else:
            compared += line.key not in survey.referred_to
            may_be_slip = line.key not in survey.referred_to and compared <= MAX_NAMES_COMPARED
            finding = next(_misspelt(survey, line), None) if may_be_slip else None
            if finding := finding or _unread_policy(survey, line):
                yield finding
    yield from _misspelt_references(survey)


def _prefix_findings(survey: Survey, line: Line) -> Iterator[Finding]:
    meant = nearest(line.prefix, SUBSYSTEMS) if line.prefix else None
    if meant and line.prefix.lower() not in survey.listed("daemon_list"):
        yield line.finding(f"{line.prefix} is not a subsystem, so nothing reads this.", f"Write {meant}.{line.name}.")


def _supported_findings(survey: Survey, line: Line, counts_accepted: bool) -> Iterator[Finding]:
    assert line.entry
    if line.key in MISSPELLINGS:
        proper = line.entry.name
        is_shadowed = modern_name(line.key) in survey.by_key
        outcome = f"{proper} is set too, and wins" if is_shadowed else "Kuntur takes it so, but HTCondor ignores it"
        yield line.finding(f"{line.name} is a misspelling of {proper}. {outcome}.", f"Write {proper}.")
    if line.entry.support == "accepted" and not counts_accepted and line.key not in survey.advertised:
        yield line.finding(f"This version of Kuntur does not act on {line.name}.", "Do not rely on it.")
    for pattern, list_knob in _MEMBERSHIPS:
        member = re.fullmatch(pattern, line.key) if line.key != list_knob.lower() else None
        if member and member[1] not in survey.listed(list_knob.lower()) and line.key not in survey.referred_to:
            name = line.name[member.start(1) : member.end(1)]
            yield line.finding(
                f"Nothing reads {line.name}, as {list_knob} does not list {name}.",
                f"Add '{list_knob} = $({list_knob}) {name}'.",
            )


def _no_effect(line: Line) -> Iterator[Finding]:
    if line.definition.value and line.definition.file != ENVIRONMENT and not re.fullmatch(_HELPER_MACROS, line.key):
        why = next((f" {why}" for pattern, why in _WHY_NO_EFFECT if re.fullmatch(pattern, line.key)), "")
        yield line.finding(f"{line.name} has no effect in Kuntur.{why}", "Remove it.")


def _unread_policy(survey: Survey, line: Line) -> Finding | None:
    is_stock = line.key.startswith("uwcs_")
    if (line.key in survey.referred_to and not is_stock) or re.fullmatch(_HELPER_MACROS, line.key):
        return None
    value = line.definition.value
    is_condition = re.search(r"[<>]|[=!]\??=|&&|\|\||^(true|false)$", value, re.IGNORECASE) is not None
    knob = next((knob for knob in _POLICY_KNOBS if line.key.endswith(f"_{knob.lower()}")), None)
    # A short word such as START also ends names that are not policy, as in SHIFT_START = 8.
    if knob and (is_condition or is_stock or "_" in knob):
        return line.finding(
            f"Nothing reads {line.name}: it is an ordinary macro, and {knob} does not refer to it.",
            f"Add '{knob} = $({line.name})', or remove it.",
        )
    if is_condition and _is_about_ads(survey, line):
        return line.finding(
            f"Nothing reads {line.name}: it is an ordinary macro, and no knob refers to it.",
            f"Use $({line.name}) in the policy that it is meant for, or remove it.",
        )
    return None


def _is_about_ads(survey: Survey, line: Line) -> bool:
    text = survey.expression_text(line)
    names = map(str.lower, attribute_names(text))
    is_named = any(name in machine_attributes() or name in job_attributes() for name in names)
    return is_named and evaluate_constant(text) is not None


def _misspelt(survey: Survey, line: Line) -> Iterator[Finding]:
    wanted = (key for key in survey.advertised if key not in survey.by_key)
    problem = f"{line.name} is not a knob, and nothing reads it."
    if meant := nearest(line.name, catalog().spellings_near(line.name, ("honoured", "accepted"))):
        yield line.finding(problem, f"Did you mean {meant}?")
    elif meant := nearest(line.name, catalog().spellings_near(line.name, ("no effect",)), most_slips=1):
        yield line.finding(problem, f"Did you mean {meant}? That has no effect in Kuntur, so remove this.")
    elif meant := nearest(line.name, wanted):
        yield line.finding(
            f"Nothing reads {line.name}, and {meant} is listed as an attribute but not defined.", "Spell them alike."
        )


def _misspelt_references(survey: Survey) -> Iterator[Finding]:
    """`$(MINUTES)` expands to nothing."""
    unset = [
        (line, macro)
        for line in survey.lines
        if line.is_written and line.key in survey.read and not is_rule_set(line.key)
        for macro in macros_in(line.definition.written)
        if not macro.function and macro.default is None and macro.key not in survey.by_key and macro.key not in DETECTED
    ]
    for line, macro in unset[:MAX_NAMES_COMPARED]:
        if "." in macro.key or catalog().find(macro.key):
            continue
        known = [*(each.name for each in survey.lines), *(name for name, _ in DETECTED.values())]
        if meant := nearest(macro.name, [*known, *(entry.name for entry in catalog().plain.values())]):
            yield line.finding(f"{macro.text} is not defined, and so is empty.", f"Did you mean $({meant})?")
