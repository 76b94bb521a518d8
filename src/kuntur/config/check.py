"""Looks for mistakes in a config."""

from kuntur.config.check_attributes import attribute_findings
from kuntur.config.check_names import name_findings
from kuntur.config.check_values import value_findings
from kuntur.config.safeguards import refusals
from kuntur.config.settings import Config
from kuntur.config.survey import Survey
from kuntur.errors import Finding, InputError


def check_config(config: Config, counts_accepted: bool = False) -> list[Finding]:
    """The findings, in the order of the files and their lines.

    A knob of `accepted.py` is reported as not acted on, unless `counts_accepted`.
    """
    survey = Survey(config)
    findings = [
        *config.warnings,
        *refusals(survey, counts_accepted),
        *name_findings(survey, counts_accepted),
        *value_findings(survey),
        *attribute_findings(survey),
        *survey.failures,
    ]
    order = {source: place for place, source in enumerate(config.sources)}
    distinct = {str(finding): finding for finding in findings}
    return sorted(distinct.values(), key=lambda finding: (order.get(finding.file, len(order)), finding.line))


def require_safeguards(config: Config) -> None:
    """Raises InputError if the site relies on a restriction that Kuntur would not enforce."""
    for finding in refusals(Survey(config), counts_accepted=False):
        raise InputError(finding.file, finding.line, finding.problem, finding.remedy)
