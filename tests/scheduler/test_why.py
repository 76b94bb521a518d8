import msgspec
import pytest
from scheduler.bench import FITS, Bench, slot_specs

from kuntur.classad import ClassAd
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.why.idle import why_idle
from kuntur.scheduler.why.machine import slots_named, why_empty
from kuntur.scheduler.why.placed import why_there
from kuntur.scheduler.why.story import what_befell


def said(inquiry):
    try:
        while True:
            next(inquiry)
    except StopIteration as done:
        return done.value.cause, " ".join([*done.value.lines, done.value.remedy])


def why(bench, job):
    bench.settle()
    return said(why_idle(bench.scheduler.state, job, Budget(1), bench.now))


def why_machine(bench, name):
    bench.settle()
    state = bench.scheduler.state
    return said(why_empty(state, slots_named(state, name), Budget(1), bench.now))


@pytest.fixture
def bench():
    bench = Bench("SOLVER_LIMIT = 0\nGROUP_NAMES = physics\nGROUP_QUOTA_physics = 0")
    bench.machine("a.example.org", cpus=2, memory=2048, Site='"east"', Start='TARGET.Project =!= "x" && true')
    bench.machine("b.example.org", cpus=2, memory=4096, Site='"west"', Start='TARGET.Project =!= "x"')
    return bench


@pytest.mark.parametrize(
    ("attributes", "cause", "words"),
    [
        ({"RequestMemory": 9000}, "requirements", ["Memory >= RequestMemory", "4096 MB, on slot1@b", "request_memory"]),
        ({"RequestCpus": 3, "Requirements": True}, "size", ["3 of Cpus", "request_cpus to 2"]),
        ({"Requirements": 'Site == "north"'}, "requirements", ['"east" and "west"']),
        ({"Requirements": "TARGET.Memroy > 1"}, "requirements", ["No slot has Memroy"]),
        ({"Requirements": "TARGET.HasContainer"}, "requirements", ["a worker with Apptainer"]),
        ({"Requirements": "HasDocker"}, "requirements", ["HasDocker is undefined"]),
        ({"Requirements": f'Site == "east" && {FITS}', "RequestMemory": 3000}, "requirements", ["together", "2048"]),
        ({"Project": '"x"'}, "start", ['TARGET.Project =!= "x"', 'Project is "x"']),
        ({"ConcurrencyLimits": '"solver"'}, "limit", ["0 of 0", "SOLVER_LIMIT"]),
        ({"AccountingGroup": '"physics.ana"'}, "quota", ["physics", "quota of 0"]),
        ({"JobUniverse": 11, "MinHosts": 5}, "gang_too_large", ["hold 4 of the 5"]),
    ],
)
def test_an_idle_job_is_told_what_keeps_it_and_what_is_on_offer(bench, attributes, cause, words):
    (job,) = bench.submit(**attributes)
    found, text = why(bench, job)
    assert found == cause
    assert [word for word in words if word not in text] == [], text
    is_hopeless = cause in ("requirements", "size", "gang_too_large")
    assert bool(bench.scheduler.could_ever_run(job, bench.now)) == is_hopeless


def test_in_a_full_pool_it_is_told_who_is_ahead(bench):
    jobs = bench.submit(10)
    bench.settle()
    bench.submit(1, "bo")
    cause, text = why(bench, jobs[7])
    assert cause == "busy"
    assert "in the line: bo@x" in text
    assert "3 jobs of yours" in text
    assert bench.scheduler.could_ever_run(jobs[7], bench.now) == ""


def test_a_reservation_is_explained_to_its_job_to_others_and_for_the_machine():
    bench = Bench("RESERVATION_DELAY = 0")
    bench.machine(cpus=2)
    _, wide, narrow = bench.submit(3, each=lambda proc: {"RequestCpus": 1 + proc % 2})
    assert why(bench, wide)[0] == "reserved"
    assert "reserved for 1.1" in why(bench, narrow)[1]
    assert "reserved for 1.1" in why_machine(bench, "m")[1]
    assert "1.1: The slot is reserved for it" in why_machine(bench, "m")[1]


def test_an_empty_machine_says_why(bench):
    assert why_machine(bench, "A")[0] == "no_jobs"
    bench.submit(3, Project='"x"')
    assert "3 waiting jobs, such as 1.0: START refuses" in why_machine(bench, "slot1@a.example.org")[1]
    bench.machine("c", Start=False)
    assert "refuses every job" in why_machine(bench, "c")[1]


@pytest.mark.parametrize(
    ("config", "rank", "cpus", "decider"),
    [
        ("NEGOTIATOR_PRE_JOB_RANK = Cpus", "0", 4, "NEGOTIATOR_PRE_JOB_RANK"),
        ("", "TARGET.Cpus", 4, "Rank"),
        ("NEGOTIATOR_POST_JOB_RANK = Cpus", "0", 4, "NEGOTIATOR_POST_JOB_RANK"),
        ("", "0", 4, "best_fit"),
        ("", "0", 2, "name"),
    ],
)
def test_a_running_job_is_told_which_rank_decided(config, rank, cpus, decider):
    bench = Bench(config)
    bench.machine("a", cpus=2), bench.machine("b", cpus=cpus)
    bench.submit(Rank=rank)
    (match,) = bench.settle()
    _, facts = why_there(ClassAd.from_wire(match.attributes))
    assert facts["decided_by"] == decider
    assert [row["slot"][-1] for row in facts["ranks"]] == sorted("ab", key=lambda name: name != match.machine)


def test_the_values_in_a_clause_are_told_as_the_slots_or_the_jobs(bench):
    (job,) = bench.submit(Requirements="TARGET.Site == MY.Site || HasDocker", Site='"north"')
    assert 'HasDocker is undefined and Site is "east". For the job, Site is "north".' in why(bench, job)[1]
    (job,) = bench.submit(Project='"x"')
    assert 'For the job, Project is "x".' in why(bench, job)[1]


def test_a_job_whose_input_is_being_spooled_is_not_to_be_released_by_hand():
    answer = what_befell(ClassAd({"JobStatus": 5, "HoldReasonCode": 16}), "1.0")
    assert answer.remedy.startswith("condor_submit releases it")


def test_a_machine_that_closed_itself_gives_its_own_reason():
    bench, reason = Bench(""), "The probe DISK exited with status 3, and START depends on it."
    bench.machine("a.example.org", cpus=2)
    closed = {"Requirements": False, "ClosedReason": reason}
    bench.scheduler.machine_changed("a.example.org", 0, closed, bench.now)
    (job,) = bench.submit()
    cause, text = why(bench, job)
    assert cause == "closed" and reason in text
    assert reason in why_machine(bench, "a.example.org")[1]


@pytest.mark.parametrize(
    ("count", "wanted", "words"),
    [
        (1, "Capability > 9", "that meet Capability > 9. The values of Capability on offer are 6.0 and 8.5."),
        (1, "Capabilty > 7", "None has Capabilty."),
        (3, "Capability > 1", "no slot has more than 2. Lower request_gpus."),
    ],
)
def test_a_job_that_no_gpu_suits_is_told_what_the_gpus_have(count, wanted, words):
    bench = Bench("")
    (spec,) = slot_specs("m", GPUs_a="[Capability = 6.0]", GPUs_b="[Capability = 8.5]")
    spec = msgspec.structs.replace(spec, resources=spec.resources | {"GPUs": 2}, units={"GPUs": ["a", "b"]})
    bench.scheduler.machine_joined("m", [spec], bench.now)
    clause = "(countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs)"
    (job,) = bench.submit(RequestGPUs=count, RequireGPUs=wanted, Requirements=clause)
    assert words in why(bench, job)[1]
