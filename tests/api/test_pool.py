import json
import sys
import threading
import time
from pathlib import Path

import pytest

import kuntur
from kuntur import EventCode, JobId, JobStatus

pytestmark = [pytest.mark.pool, pytest.mark.filterwarnings("error::kuntur.SubmitWarning")]

SLEEP = {"executable": "/bin/sleep", "arguments": 600}
HELD = SLEEP | {"hold": True}
AWKWARD = ["two words", "it's", 'say "hi"', "$(Process) $HOME", "a,b", "#", ")", "back\\", "", "é;ü"]


def test_jobs_are_submitted_awaited_and_found_in_the_history(api):
    ids = api.submit({"shell": "exit $(Process)", "+Project": '"fit"'}, count=3)
    assert ids == [JobId(ids[0].cluster, proc) for proc in range(3)]
    jobs = api.wait(ids)
    assert [(job.id, job.status, job.exit_code) for job in jobs] == [(id, JobStatus.COMPLETED, id.proc) for id in ids]
    (failed,) = api.history(ids[0].cluster, constraint="ExitCode == 2", attributes=["project"])
    assert (str(failed.id), failed["PROJECT"], failed.get("Cmd")) == (f"{ids[0].cluster}.2", "fit", None)
    assert list(api.jobs(ids)) == []


def test_a_description_may_be_text_or_a_file(api):
    Path("a.sub").write_text("executable = /bin/true\nhold = true\nqueue 2\n")
    Path("b.sub").write_text("executable = /bin/true\nhold = true\n")
    assert len(api.submit(Path("a.sub"))) == len(api.submit(Path("a.sub").read_text())) == 2
    assert len(api.submit(Path("b.sub"), count=2, items=[{"x": 1}, {"x": 2}])) == 4


def test_words_in_a_list_or_mapping_reach_the_job_as_they_are(api):
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], [os.environ[f'V{n}'] for n in range(10)]]))"
    description = {"executable": sys.executable, "transfer_executable": False, "output": "out"}
    description["arguments"] = ["-c", show, *AWKWARD]
    description["environment"] = {f"V{number}": word for number, word in enumerate(AWKWARD)}
    api.wait(api.submit(description))
    assert json.loads(Path("out").read_text()) == [AWKWARD, AWKWARD]


def test_each_item_gives_a_job_its_macros(api):
    ids = api.submit(HELD | {"description": "<$(word)>"}, items=[{"word": word} for word in AWKWARD])
    assert [job["JobDescription"] for job in api.jobs(ids)] == [f"<{word}>" for word in AWKWARD]


def test_no_items_or_no_ids_means_no_jobs(api):
    ids = api.submit(HELD)
    assert api.submit(HELD, items=[]) == api.submit(HELD, count=0) == api.wait([]) == list(api.jobs([])) == []
    assert api.remove([]) == 0
    assert [job.id for job in api.jobs()] == ids


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda api: api.submit("job.sub"), "give a pathlib.Path"),
        (lambda api: api.submit(SLEEP | {"output": "a\nqueue 9"}), "line break"),
        (lambda api: api.submit(SLEEP | {"output": "a\\"}), "backslash"),
        (lambda api: api.submit(SLEEP | {"two words": 1}), "cannot name"),
        (lambda api: api.submit(SLEEP | {"transfer_input_files": ["a,b"]}), "Commas"),
        (lambda api: api.submit(SLEEP, items=[{"a": 1}, {"b": 1}]), "same keys"),
        (lambda api: api.submit("executable = /bin/true\nqueue", count=2), "neither count nor items"),
        (lambda api: api.remove(), "Name jobs"),
        (lambda api: api.remove([12.3]), "names no job"),
        (lambda api: api.remove((12, 3)), "JobId"),
    ],
)
def test_a_slip_is_named_and_changes_nothing(api, call, message):
    with pytest.raises(ValueError, match=message):
        call(api)
    assert list(api.jobs()) == []


def test_mistakes_are_errors_and_advice_is_a_warning(api):
    with pytest.raises(kuntur.KunturError, match="line 1: Can't access executable"):
        api.submit({"executable": "absent"})
    with pytest.raises(kuntur.Refusal, match="not a valid expression"):
        list(api.jobs(constraint="1 +"))
    with pytest.warns(kuntur.SubmitWarning, match="request_memory") as warned:
        api.submit(HELD | {"requst_memory": "1 GB"})
    assert warned[0].filename == __file__


def test_jobs_are_held_edited_released_and_removed(api):
    first, second = api.submit(SLEEP | {"log": "log"}, count=2)
    assert api.hold(first, reason="lunch") == 1
    assert api.edit(str(first), values={"Note": "a + b", "N": 2}, expressions={"Pair": "{N, N * 2, Nothing}"}) == 1
    (job,) = api.wait(first)
    assert (job.status, job.exit_code, job["Note"], job["Pair"]) == (JobStatus.HELD, None, "a + b", [2, 4, None])
    assert job.expression("Pair") == "{ N,N * 2,Nothing }"
    assert len(job) == len(dict(job)) and json.dumps(dict(job))
    assert api.release(constraint="JobStatus == 5") == 1
    assert api.remove([job, second]) == 2
    assert [job.status for job in api.wait(first.cluster)] == [JobStatus.REMOVED] * 2
    (held,) = [event for event in kuntur.follow("log") if event.code == EventCode.HELD]
    assert held.job == first and held.reason.startswith("lunch")


def test_a_wait_is_for_the_named_jobs_alone_and_can_time_out(api):
    quick, slow = api.submit({"executable": "/bin/sleep", "arguments": "$(n)"}, items=[{"n": 0}, {"n": 600}])
    assert [job.exit_code for job in api.wait(quick)] == [0]
    with pytest.raises(TimeoutError):
        api.wait(slow, timeout=0.2)
    with pytest.raises(kuntur.Refusal, match="neither the queue nor the history"):
        api.wait(10**9)


def test_a_wait_ends_with_the_last_of_many_jobs_even_if_they_stay_queued(api):
    ids = api.submit({"executable": "/bin/true", "leave_in_queue": True, "priority": "$(Process)"}, count=210)
    api.remove(ids[0])
    assert [job.status for job in api.wait(ids)][1:] == [JobStatus.COMPLETED] * 209
    api.edit(ids, values={"LeaveJobInQueue": False})


def test_a_wait_can_outlast_a_hold(api):
    ids = api.submit({"executable": "/bin/true", "hold": True})
    threading.Timer(0.3, api.release, [ids]).start()
    assert [job.exit_code for job in api.wait(ids, through_holds=True)] == [0]


def test_events_are_followed_until_the_jobs_have_ended(api):
    began = int(time.time())
    (job,) = api.submit({"shell": "sleep 0.3; exit 3", "log": "log"})
    events = [event for event in kuntur.follow("log") if event.code != EventCode.IMAGE_SIZE]
    assert [event.code for event in events] == [EventCode.SUBMIT, EventCode.EXECUTE, EventCode.TERMINATED]
    assert (events[-1].job, events[-1].exit_code, events[-1].signal) == (job, 3, None)
    assert began <= events[0].time <= events[-1].time <= time.time()
    api.submit(HELD | {"log": "other"})
    assert next(kuntur.follow("other", timeout=0)).code == EventCode.SUBMIT


def test_slots_are_listed(api):
    (slot,) = api.slots(constraint="PartitionableSlot", attributes=["TotalCpus"])
    assert slot["TotalCpus"] == 4 and slot["Name"].startswith("slot1@")


def test_a_pool_that_is_down_says_so(api, monkeypatch, tmp_path):
    with monkeypatch.context() as elsewhere, pytest.raises(kuntur.Refusal, match="kuntur up") as refused:
        elsewhere.setenv("XDG_STATE_HOME", str(tmp_path))
        kuntur.Pool().submit(SLEEP)
    assert refused.value.code == "unavailable"


@pytest.mark.root
def test_acting_on_anothers_job_is_refused(pool):
    cluster = pool.start().submit("executable = /bin/true\nhold = true\nqueue")
    script = f"import kuntur; pool = kuntur.Pool(); print(pool.remove(constraint='true')); pool.remove({cluster})"
    done = pool.run(sys.executable, "-c", script, user="pooltest_b", check=False)
    assert done.stdout == "0\n" and "1 of the jobs are not yours" in done.stderr


def test_an_argument_of_the_wrong_type_is_named(api):
    with pytest.raises(TypeError, match="Each item is a mapping"):
        api.submit(SLEEP, items=["a"])
    with pytest.raises(TypeError, match="value of output is None"):
        api.submit(SLEEP | {"output": None})
    with pytest.raises(TypeError, match="mapping of submit commands"):
        kuntur.Executor(4)
