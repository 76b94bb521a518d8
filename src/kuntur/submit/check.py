"""Judges a submit file with no pool at hand."""

from itertools import count

from kuntur.config import Config
from kuntur.errors import Finding, InputError
from kuntur.submit.context import Context, this_process
from kuntur.submit.description import Description


def check_submit_file(path: str, config: Config) -> list[Finding]:
    """The findings that condor_submit would give, but for files that are missing. Runs and creates nothing.

    A line that cannot be read at all ends the check, and comes last.
    """
    try:
        description = Description.from_file(path)
    except InputError as error:
        return [error.finding]
    context = Context(config, *this_process(), count(1).__next__, check_files=False, dry_run=True, only_judges=True)
    try:
        list(description.clusters(context))
    except InputError as error:
        return [*(found for found in description.findings if str(found) != str(error)), error.finding]
    return description.findings
