import json
import sys
import textwrap

import pytest
from harness import htcondor
from harness.pool import USER_A, Pool, until

SCHEDD = "ap@example.org"
CONFIG = f"ENABLE_CEDAR_GATEWAY = true\nSCHEDD_NAME = {SCHEDD}\n"
PRELUDE = """
import json, classad2, htcondor2 as htc
def say(value): print(json.dumps(value))
def rows(ads, *names): return [[ad.eval(name) if name in ad else None for name in names] for ad in ads]
def failure(call, *arguments, **keywords):
    try: call(*arguments, **keywords)
    except htc.HTCondorException as error: return str(error)
"""


class Gateway(Pool):
    """A pool with its gateway on, and the means to call it with HTCondor's clients."""

    schedd = SCHEDD

    def start(self, config=""):
        super().start(CONFIG + textwrap.dedent(config))
        until(self.address_file.exists, "the gateway to say where it is")
        return self

    @property
    def address_file(self):
        return self.root / "local/spool/.schedd_address"

    def log(self):
        return (self.root / "local/log/CedarLog").read_text()

    def theirs(self, command, *arguments, **keywords):
        return self.run(str(htcondor.commands() / command), *arguments, **keywords)

    def python(self, code, user=USER_A, version=25, **knobs):
        """Run `code` with the bindings, and return what it says."""
        interpreter = sys.executable if version == 25 else str(htcondor.version_24() / "python")
        settings = [f"_CONDOR_{name}={value}" for name, value in knobs.items()]
        said = self.run("env", *settings, interpreter, "-c", PRELUDE + textwrap.dedent(code), user=user).stdout
        return json.loads(said or "null")


@pytest.fixture(scope="module")
def gateway(request):
    """One for all the tests of a module, whose CONFIG it takes."""
    pool = Gateway()
    try:
        yield pool.start(getattr(request.module, "CONFIG", ""))
        assert "Traceback" not in pool.log()
    finally:
        pool.close()


@pytest.fixture
def own_gateway():
    """One that has not been started."""
    pool = Gateway()
    yield pool
    pool.close()
