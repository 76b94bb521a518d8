import time
from itertools import count

import pytest

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.errors import InputError
from kuntur.submit import Context, Description


class Desk:
    """A folder to submit from. Each description gets `executable = /bin/sh` as its line 1."""

    def __init__(self, folder):
        self.folder = folder
        self.config = ""
        self.environ = {}
        self.findings = []

    def context(self, **options):
        config = Config.from_text(self.config, "SUBMIT")
        return Context(config, "ada", str(self.folder), self.environ, time.time(), count(1).__next__, **options)

    def jobs(self, text, **options):
        description = Description.from_text(f"executable = /bin/sh\n{text}", "job.sub")
        jobs = [
            ClassAd.from_wire({**proc, "ProcId": number}, parent=ClassAd.from_wire(plan.ad))
            for plan in description.clusters(self.context(**options))
            for number, proc in enumerate(plan.procs)
        ]
        self.findings = description.findings
        return jobs

    def job(self, text, **options):
        (job,) = self.jobs(f"{text}\nqueue", **options)
        return job

    def column(self, text, attribute):
        return [job.evaluate(attribute) for job in self.jobs(text)]

    def error(self, text, **options):
        with pytest.raises(InputError) as caught:
            self.jobs(text, **options)
        return caught.value.finding


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Desk(tmp_path)
