"""Knobs that keep someone out or confine a job. To run on without one that a site has set would be unsafe."""

import re
from collections.abc import Iterator

from kuntur.config.survey import Line, Survey
from kuntur.config.values import as_boolean
from kuntur.errors import Finding

_RESTRICT_UNLESS_FALSE = (
    r"encrypt_execute_directory|no_job_networking|use_pid_namespaces|singularity_job|user_job_wrapper"
    r"|allow_submit_from_known_users_only|sec_token_(revocation|blacklist)_expr"
    r"|submit_requirement_names|(immutable|protected|secure)_job_attrs"
    r"|limit_directory_access|disable_setuid|starter_rlimit_as|cgroup_hard_memory_limit_expr|collector_requirements"
)
_RESTRICT_IF_FALSE = r"start_(local|scheduler|vanilla)_universe|starter_allow_runas_owner"


def is_refused(survey: Survey, line: Line) -> bool:
    key = line.key
    if line.entry and line.entry.support == "honoured":
        return False
    if not re.fullmatch(f"{_RESTRICT_UNLESS_FALSE}|{_RESTRICT_IF_FALSE}", key):
        return False
    text = survey.expression_text(line)
    return bool(text) and (as_boolean(text) is False) == bool(re.fullmatch(_RESTRICT_IF_FALSE, key))


def refusals(survey: Survey, counts_accepted: bool) -> Iterator[Finding]:
    for line in survey.lines:
        if is_refused(survey, line) and not (counts_accepted and line.is_supported):
            yield line.finding(
                f"Kuntur cannot enforce {line.name}, and will not start while the config relies on it.",
                "Remove it if this machine can do without that restriction.",
            )
