"""When a job may run, what follows its exit, and whose share it uses."""

from __future__ import annotations

import re

from kuntur.job_terms import HELD, IDLE
from kuntur.submit import values
from kuntur.submit.job import Job

_SUBMITTED_ON_HOLD = 15
_NOTIFICATIONS = {"never": 0, "always": 1, "complete": 2, "error": 3, "start": 4}
_START_TIMES = ("DeferralTime", "CronMinute", "CronHour", "CronDayOfMonth", "CronMonth", "CronDayOfWeek")


def status(job: Job) -> None:
    is_held = job.boolean("hold")
    job.set("JobStatus", HELD if is_held else IDLE)
    job.set("EnteredCurrentStatus", job.context.now)
    if is_held:
        job.set("HoldReasonCode", _SUBMITTED_ON_HOLD)
        job.set("HoldReason", "submitted on hold at user's request")


def notification(job: Job) -> None:
    when = job.text("notification") or job.config.get("JOB_DEFAULT_NOTIFICATION") or "never"
    if when.lower() not in _NOTIFICATIONS:
        raise job.bad_value("notification", "is not known.", f"Use one of: {', '.join(_NOTIFICATIONS)}.")
    job.set("JobNotification", _NOTIFICATIONS[when.lower()])


def site_expression(job: Job, *knobs: str) -> str | None:
    """The first of `knobs` that is set."""
    for knob in knobs:
        if expression := job.config.expression(knob):
            return str(expression)
    return None


def rank(job: Job) -> None:
    suffixes = ("_VANILLA", "") if job.universe == "vanilla" else ("",)
    own = job.text("rank") or site_expression(job, *(f"DEFAULT_RANK{suffix}" for suffix in suffixes))
    added = site_expression(job, *(f"APPEND_RANK{suffix}" for suffix in suffixes))
    job.set_expression("Rank", f"({own}) + ({added})" if own and added else own or added or "0.0", "rank")


def exit_policy(job: Job) -> None:
    job.copy_expression("on_exit_hold")
    retries, success, until = job.integer("max_retries"), job.integer("success_exit_code"), job.text("retry_until")
    if retries is None and success is None and until is None:
        job.copy_expression("on_exit_remove")
        return
    if retries is not None or not job.has("JobMaxRetries"):
        job.set("JobMaxRetries", job.config.integer("DEFAULT_JOB_MAX_RETRIES") if retries is None else retries)
    job.set_default("OnExitHold", False)
    if success is not None:
        job.set("JobSuccessExitCode", success)
    elif until is None and job.has("OnExitRemove"):
        return
    endings = ["NumJobCompletions > JobMaxRetries", f"ExitCode =?= {0 if success is None else 'JobSuccessExitCode'}"]
    if until:
        code = values.constant(until)
        endings.append(_operand(job, "retry_until", until) if code is None else f"ExitCode =?= {int(code)}")
    if removal := job.text("on_exit_remove"):
        endings.append(_operand(job, "on_exit_remove", removal))
    job.set_expression("OnExitRemove", " || ".join(endings), "on_exit_remove")


def _operand(job: Job, command: str, text: str) -> str:
    job.expression(text, command)
    return f"({text})" if "?" in values.outline(text) else text


def concurrency_limits(job: Job) -> None:
    listed = job.text("concurrency_limits")
    if not listed:
        job.copy_expression("concurrency_limits_expr")
        return
    if job.text("concurrency_limits_expr"):
        raise job.error("concurrency_limits", "concurrency_limits_expr is set as well.", "Keep one.")
    limits = sorted(values.words(listed.lower()))
    if not all(re.fullmatch(r"[a-z_]\w*(\.[a-z_]\w*)?(:.*)?", limit, re.ASCII) for limit in limits):
        raise job.bad_value("concurrency_limits", "is not a list of limits.", "Write it like: matlab, database:2")
    job.set("ConcurrencyLimits", ",".join(limits))


def accounting(job: Job) -> None:
    group, user = job.text("accounting_group"), job.text("accounting_group_user")
    for command, name in (("accounting_group", group), ("accounting_group_user", user)):
        if name and len(name.split()) != 1:
            raise job.bad_value(command, "has a blank in it.", "Write one word.")
    if job.boolean("nice_user"):
        nice_group = job.config.get("NICE_USER_ACCOUNTING_GROUP_NAME")
        if group and group != nice_group:
            job.advise("nice_user", "nice_user has no effect beside accounting_group.", "Keep one.")
        group = group or nice_group
        job.set("MaxJobRetirementTime", 0)
    if group or user:
        user = user or job.context.owner
        job.set("AcctGroupUser", user)
        job.set("AccountingGroup", f"{group}.{user}" if group else user)
    if group:
        job.set("AcctGroup", group)


def is_deferred(job: Job) -> bool:
    return any(job.has(attribute) for attribute in _START_TIMES)


def deferral(job: Job) -> None:
    if not is_deferred(job):
        return
    if job.universe == "scheduler" and job.has("DeferralTime"):
        raise job.error("deferral_time", "A scheduler universe job cannot be deferred.", "Use the local universe.")
    job.set_expression("DeferralWindow", job.text("cron_window") or "0", "cron_window")
    job.set_expression("DeferralPrepTime", job.text("cron_prep_time") or "300", "cron_prep_time")
    job.set_default("ScheddInterval", 300)
    for command, attribute in (
        ("deferral_time", "DeferralTime"),
        ("cron_window", "DeferralWindow"),
        ("cron_prep_time", "DeferralPrepTime"),
    ):
        value = job.get(attribute)
        if not (value is None or isinstance(value, tuple) or (type(value) is int and value >= 0)):
            raise job.bad_value(command, "is not a number of seconds.", "Write a whole number, 0 or more.")
