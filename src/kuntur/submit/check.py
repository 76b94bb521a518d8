"""Judges a submit file with no pool at hand."""

import os
import pwd
import time
from itertools import count

from kuntur.config import Config
from kuntur.errors import Finding, InputError
from kuntur.submit.context import Context
from kuntur.submit.description import Description


def check_submit_file(path: str, config: Config) -> list[Finding]:
    """The findings that condor_submit would give, but for files that are missing. Runs and creates nothing.

    A mistake that would stop a submission comes last, as nothing after it is read.
    """
    try:
        description = Description.from_file(path)
    except InputError as error:
        return [error.finding]
    return check_description(description, config)


def check_description(description: Description, config: Config) -> list[Finding]:
    owner = pwd.getpwuid(os.geteuid()).pw_name
    clusters = count(1).__next__
    context = Context(
        config, owner, os.getcwd(), os.environ, time.time(), clusters, False, dry_run=True, only_judges=True
    )
    try:
        list(description.clusters(context))
    except InputError as error:
        return [*description.findings, error.finding]
    return description.findings
