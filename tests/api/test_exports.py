"""What is listed here is promised to every later release: add to it, and never take away."""

import inspect
import subprocess
import sys

import kuntur

MEMBERS = {
    "Ad": "expression",
    "Event": "code exit_code job reason signal text time",
    "EventCode": "ABORTED CLUSTER_REMOVE CLUSTER_SUBMIT EVICTED EXECUTE FACTORY_PAUSED FACTORY_RESUMED GENERIC "
    "GRID_SUBMIT HELD IMAGE_SIZE NODE_EXECUTE NODE_TERMINATED RELEASED SUBMIT SUSPENDED TERMINATED UNSUSPENDED",
    "Executor": "shutdown submit",
    "Job": "exit_code id status",
    "JobError": "",
    "JobId": "cluster proc",
    "JobStatus": "COMPLETED HELD IDLE REMOVED RUNNING SUSPENDED TRANSFERRING_OUTPUT",
    "KunturError": "",
    "Pool": "edit history hold jobs release remove slots submit wait",
    "Refusal": "",
    "SubmitWarning": "",
    "follow": "",
}
QUERY = "(self, jobs=None, *, constraint='', attributes=None, limit=None)"
ACTION = "(self, jobs=None, *, constraint='', reason='')"
SIGNATURES = {
    kuntur.Pool: "(address=None, *, access_point=None)",
    kuntur.Pool.submit: "(self, description, *, count=None, items=None, folder='.')",
    kuntur.Pool.jobs: QUERY,
    kuntur.Pool.history: QUERY,
    kuntur.Pool.slots: "(self, *, constraint='', attributes=None)",
    kuntur.Pool.hold: ACTION,
    kuntur.Pool.release: ACTION,
    kuntur.Pool.remove: ACTION,
    kuntur.Pool.edit: "(self, jobs=None, *, constraint='', values=None, expressions=None)",
    kuntur.Pool.wait: "(self, jobs, *, timeout=None, through_holds=False)",
    kuntur.Executor: "(commands=None, *, pool=None, python=None)",
    kuntur.follow: "(log, *, timeout=None)",
}


def public_members(thing):
    names = {*vars(thing), *getattr(thing, "__dataclass_fields__", ()), *getattr(thing, "__members__", ())}
    return " ".join(sorted(name for name in names if not name.startswith("_")))


def untyped(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def test_the_public_names_are_just_the_promised_ones():
    assert {name: public_members(getattr(kuntur, name)) for name in kuntur.__all__} == MEMBERS
    assert dir(kuntur) == list(MEMBERS)


def test_the_signatures_are_the_promised_ones():
    assert {function: untyped(function) for function in SIGNATURES} == SIGNATURES


def test_importing_the_package_loads_nothing_else():
    code = "import sys; before = set(sys.modules); import kuntur; print(*set(sys.modules) - before)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "kuntur\n"
