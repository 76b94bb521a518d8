"""Routes and grid universe jobs to a second pool: through Kuntur's commands, and through HTCondor's own."""

import pytest
from harness import htcondor
from harness.namespaces import Network
from harness.pool import RUNNING, USER_A, USER_B, until
from harness.routing import ROUTER, hold_reason, is_tidy, kill_router, script, staged, token_for
from harness.steps import written

pytestmark = [pytest.mark.pool, pytest.mark.root]

ROUTES = """
JOB_ROUTER_ROUTE_NAMES = Next
JOB_ROUTER_SOURCE_JOB_CONSTRAINT = WantJobRouter
JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Before
JOB_ROUTER_TRANSFORM_Before @=end
  EVALMACRO whose toUpper(Owner)
@end
JOB_ROUTER_ROUTE_Next @=end
  GridResource = "condor {name} {pool}"
  REQUIREMENTS {test}
  SET Whose "$(whose)"
@end
"""


def routes_to(machine, test):
    return ROUTES.format(name=machine.name, pool=machine.address, test=test)


@pytest.fixture(scope="module")
def pools():
    """Each routes to the other, and only the far one has slots."""
    with Network() as network:
        home, far = network.machine("home"), network.machine("far")
        own = "DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER\nFILESYSTEM_DOMAIN = far\n"
        far.start(f"{own}{staged(far)}{routes_to(home, 'Circles')}")
        home.start_manager(f"{ROUTER}{staged(home)}{routes_to(far, 'true')}{token_for(home, far)}")
        with open(far.config_file, "a") as config:
            config.write(token_for(far, home))
        yield home, far


@pytest.fixture
def home(pools):
    home, far = pools
    yield home
    until(lambda: is_tidy(home) and not far.lines("condor_q", "-allusers", "-af", "ClusterId"), "nothing to be left")
    until(lambda: not list(far.root.glob("local/spool/access/users/*/[0-9]*")), "the spool there to be freed")


@pytest.fixture
def far(pools):
    return pools[1]


def whole_job(machine, where):
    machine.write("data/in.txt", "one\n")
    machine.write("stdin.txt", "two\n")
    body = 'cat data/in.txt -; echo "$1|$2|$ODD" >&2; mkdir d; echo 3 > d/made; exit 4'
    return machine.submit(f"""
        {where}
        executable = {script(machine, "whole.sh", body)}
        arguments = "'a ''b' $(DOLLAR)(x)"
        environment = "ODD='x ""y"" z'"
        input = stdin.txt
        transfer_input_files = data
        transfer_output_files = d/made
        output = whole.out
        error = whole.err
        log = whole.log
        request_memory = 77
        periodic_hold = JobStatus == 7
        +Own = "mine"
        queue
    """)


def check_whole_job(machine, job):
    assert machine.finished(job, "ExitCode", "NumJobStarts", "GridJobStatus") == ["4 1 COMPLETED"]
    told = [machine.read(name) for name in ("whole.out", "whole.err", "made")]
    assert told == ["one\ntwo\n", """a 'b|$(x)|x "y" z\n""", "3\n"]
    assert [code for code in machine.events("whole.log") if code != 6] == [0, 27, 1, 5]


def lasting(machine, name):
    body = (
        f"echo run >> {machine.work}/{name}.runs\nuntil [ -e {machine.work}/{name}.gate ]; do sleep 0.2; done; kill $$"
    )
    return f"executable = {script(machine, name, body)}\n+WantJobRouter = true\n"


def test_a_routed_job_runs_in_the_other_pool_and_all_comes_back(home, far):
    job = whole_job(home, "+WantJobRouter = true")
    check_whole_job(home, job)
    (copy,) = home.finished(job, "RoutedToJobId")
    told = far.finished(copy, "Own", "Whose", "RequestMemory", "RoutedFromJobId", "PeriodicHold =?= true", "ExitCode")
    assert told == [f"mine {USER_A.upper()} 77 {job}.0 false 4"]


def test_a_copy_is_not_routed_back_and_an_edit_reaches_it(home, far):
    job = home.submit(
        "executable = /bin/true\nrequirements = Own =?= 1\n+Circles = Own =!= 1\n+WantJobRouter = true\nqueue"
    )
    # The far pool routes the copy on to this one, where it goes no further.
    last = until(lambda: home.lines("condor_q", "-constraint", "KunturMayStart", "-af", "ClusterId"), "a copy's copy")
    assert "have not come this way before" in home.out("kuntur", "why", *last)
    assert home.queued(*last, "size(split(KunturRoutedThrough))", "RoutedToJobId") == ["2 undefined"]
    home.run("condor_qedit", job, "Own", "1")
    assert home.finished(job, "ExitCode", "NumJobStarts") == ["0 1"]
    assert home.finished(*last, "JobStatus") == ["3"]


def test_a_grid_job_names_the_pool_itself_and_gives_its_copy_attributes(home, far):
    grid = f"universe = grid\ngrid_resource = condor far {far.address}\n"
    job = home.submit(
        f"{grid}executable = {script(home, 'ad.sh', 'grep ^There $_CONDOR_JOB_AD > new')}\n+remote_There = 5\nqueue"
    )
    assert home.finished(job, "ExitCode", "JobUniverse") == ["0 9"]
    assert home.read("new") == "There = 5\n"
    job = home.submit(f"{grid}executable = /bin/true\ntransfer_output_files = absent\nqueue")
    reason = hold_reason(home, job)
    assert reason.startswith("12 Its copy") and "was held in far" in reason and "absent" in reason


def test_a_user_without_a_token_there_is_told_and_holds_up_nobody(home, far):
    job = home.submit("executable = /bin/true\n+WantJobRouter = true\nqueue", user=USER_B)
    until(lambda: "You hold no token" in home.out("kuntur", "why", job, user=USER_B), "the reason")
    assert f"No answer from far, as {USER_B}" in home.out("kuntur", "status")
    home.run("condor_rm", job, user=USER_B)
    until(lambda: "No answer" not in home.out("kuntur", "status"), "the note to go")


def test_through_a_partition_and_a_crash_the_job_runs_once(home, far):
    job = home.submit(f"{lasting(home, 'cut')}queue")
    home.reaches(job, RUNNING)
    (copy,) = home.queued(job, "RoutedToJobId")
    assert f"On that access point, run: condor_tail {copy}" in home.run("condor_tail", job, check=False).stderr
    far.unplug()
    try:
        kill_router(home)
        home.write("cut.gate", "")
        until(lambda: far.lines("condor_q", "-af", "JobStatus") == ["4"], "the copy to end")
        assert home.queued(job, "JobStatus") == [RUNNING]
    finally:
        far.plug_in()
    assert home.finished(job, "ExitSignal", "NumJobStarts") == ["15 1"]
    assert home.read("cut.runs") == "run\n"


def test_htcondors_own_commands_carry_a_job_and_its_removal(pool, other):
    other.start("ENABLE_CEDAR_GATEWAY = true\nSCHEDD_NAME = far@example.org\nFILESYSTEM_DOMAIN = far")
    until((other.root / "local/spool/.schedd_address").exists, "the gateway")
    where = f"127.0.0.1:{other.port}"
    pool.start(f"""
        START = false
        JOB_ROUTER_HTCONDOR_POOLS = {where}
        JOB_ROUTER_UNSPOOLED_POOLS = 127.0.0.1:*
        JOB_ROUTER_HTCONDOR_BIN = {htcondor.commands()}
        JOB_ROUTER_HTCONDOR_CONFIG = {other.config_file}
        {staged(pool)}
    """)
    grid = f"universe = grid\ngrid_resource = condor far@example.org {where}"
    check_whole_job(pool, whole_job(pool, grid))
    assert "Kuntur" not in other.finished("1", "CondorVersion")[0]
    job = pool.submit(f"{grid}\n{lasting(pool, 'removed')}queue")
    written(pool, "removed.runs")
    pool.run("condor_rm", job)
    assert pool.finished(job, "JobStatus") == other.finished("2", "JobStatus") == ["3"]
    until(lambda: is_tidy(pool), "nothing to be left")
