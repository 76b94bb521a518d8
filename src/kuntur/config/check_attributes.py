"""Finds attributes in a config's expressions that no ad will have."""

import re
from collections.abc import Iterator

from kuntur.config.attributes import attribute_names, job_attributes, machine_attributes, misspelt_attributes
from kuntur.config.catalog import catalog
from kuntur.config.survey import Line, Survey, slot_variant_of
from kuntur.errors import Finding

_RESOURCE = "machine_resource_"


def attribute_findings(survey: Survey) -> Iterator[Finding]:
    texts = {
        line: survey.expression_text(line)
        for line in survey.lines
        if line.is_written and survey.type_of(line) == "expression"
    }
    slips = {written.lower(): meant for written, meant in misspelt_attributes("\n".join(texts.values()), _own(survey))}
    for line, text in texts.items():
        is_slot_policy = slot_variant_of(line.key) in ("start", "rank")
        unscoped = set(attribute_names(re.sub(r"(?i)\btarget\.\w+", "", text))) if is_slot_policy else set()
        for name in attribute_names(text):
            key = name.lower()
            if key in survey.advertised:
                continue
            if key in survey.by_key:
                if name in unscoped and not _is_known(key):
                    yield _where_written(survey, line, name).finding(
                        f"{line.name} reads the attribute {name}, but that is only a macro: no slot's ad has it.",
                        f"Add it to STARTD_ATTRS, or write $({name}).",
                    )
            elif meant := slips.get(slot_variant_of(key)):
                problem = f"{line.name} reads the attribute {name}, which no ad is known to have."
                yield _where_written(survey, line, name).finding(problem, f"Did you mean {meant}?")


def _own(survey: Survey) -> list[str]:
    """The attributes that this config adds to ads."""
    resources = [line.name[len(_RESOURCE) :] for line in survey.lines if line.key.startswith(_RESOURCE)]
    counts = [f"{form}{name}" for name in resources for form in ("", "Total", "TotalSlot", "Request", "Assigned")]
    return counts + [line.name for line in survey.lines if line.key in survey.advertised]


def _is_known(key: str) -> bool:
    return key in machine_attributes() or key in job_attributes() or catalog().find(key) is not None


def _where_written(survey: Survey, line: Line, attribute: str) -> Line:
    word = re.compile(rf"(?<!\$\()\b{attribute}\b", re.IGNORECASE)
    others = (each for key in sorted(survey.reached([line.key])) for each in survey.by_key.get(key, ()))
    return next((each for each in (line, *others) if word.search(each.definition.value)), line)
