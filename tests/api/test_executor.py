import asyncio
import concurrent.futures
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import pytest
from harness.pool import PATIENCE, until

import kuntur
from kuntur import Executor, JobError, JobStatus

pytestmark = [pytest.mark.pool, pytest.mark.filterwarnings("error::kuntur.SubmitWarning")]


def running(api):
    return until(lambda: list(api.jobs(constraint="JobStatus == 2")), "a running job")


def test_calls_run_as_jobs_and_leave_nothing_behind(api, capsys):
    offset = 10
    with Executor({"request_memory": "200 MB", "+Kind": '"call"'}) as executor:
        assert list(executor.map(lambda number: number**2 + offset, range(4))) == [10, 11, 14, 19]
        assert executor.submit(lambda fn, *, end: print(fn, end=end), "hello", end="!").result() is None
    assert capsys.readouterr().out == "hello!"
    assert [job["RequestMemory"] for job in api.history(constraint='Kind == "call"')] == [200] * 5
    assert os.listdir() == []
    with pytest.raises(RuntimeError, match="after shutdown"):
        executor.submit(int)


def test_an_exception_comes_back_with_where_it_was_raised(api):
    with Executor() as executor:
        error = executor.submit(lambda: {}["key"]).exception()
        unsendable = executor.submit(lambda: threading.Lock()).exception()
    assert isinstance(error, KeyError) and "in <lambda>" in "".join(traceback.format_exception(error))
    assert "cannot pickle" in str(unsendable)


def test_a_job_that_dies_fails_its_future(api):
    with Executor() as executor:
        exits, killed = executor.submit(os._exit, 7), executor.submit(signal.raise_signal, signal.SIGKILL)
    with pytest.raises(JobError, match="exited with status 7"):
        exits.result()
    with pytest.raises(JobError, match="killed by signal 9") as raised:
        killed.result()
    assert api.wait(raised.value.job)[0]["ExitSignal"] == 9


def test_a_job_that_cannot_start_fails_its_future_and_leaves_the_queue(api):
    with Executor(python="/no/such/python") as executor, pytest.raises(JobError, match=r"was held.*/no/such/python"):
        executor.submit(int).result()
    until(lambda: not list(api.jobs()), "an empty queue")


def test_a_users_hold_only_delays_a_call_and_a_removal_fails_it(api):
    with Executor() as executor:
        future = executor.submit(time.sleep, 600)
        jobs = running(api)
        api.hold(jobs)
        api.remove(jobs, reason="enough")
        with pytest.raises(JobError, match="was removed: enough"):
            future.result()


def test_cancelling_removes_a_running_job(api):
    with Executor() as executor:
        future = executor.submit(time.sleep, 600)
        jobs = running(api)
        assert future.cancel()
        assert concurrent.futures.wait([future], PATIENCE).done == {future}
    assert [job.status for job in api.wait(jobs)] == [JobStatus.REMOVED]


def test_shutdown_can_cancel_every_call(api):
    executor = Executor()
    futures = [executor.submit(time.sleep, 600) for _ in range(6)]
    executor.shutdown(cancel_futures=True)
    assert all(future.cancelled() for future in futures)
    assert os.listdir() == []
    until(lambda: not list(api.jobs()), "an empty queue")


def test_an_interrupt_cancels_the_calls_of_its_block(api):
    with pytest.raises(KeyboardInterrupt), Executor() as executor:
        future = executor.submit(time.sleep, 600)
        raise KeyboardInterrupt
    assert future.cancelled()


def test_modules_come_from_the_callers_path_or_travel_as_inputs(api, monkeypatch):
    Path("library").mkdir()
    Path("library/on_the_path.py").write_text("def answer(): return 42")
    Path("sent_along.py").write_text("import os; FOLDER = os.path.dirname(__file__)")
    monkeypatch.syspath_prepend("library")
    with Executor({"Transfer_Input_Files": "sent_along.py"}) as executor:
        assert executor.submit(__import__("on_the_path").answer).result() == 42
        assert executor.submit(lambda: os.getcwd() == __import__("sent_along").FOLDER).result()


def test_asyncio_can_await_a_call(api):
    async def call(executor):
        return await asyncio.get_running_loop().run_in_executor(executor, pow, 2, 10)

    with Executor() as executor:
        assert asyncio.run(call(executor)) == 1024


def test_python_waits_at_exit_for_calls_that_are_under_way(api):
    script = "import kuntur; kuntur.Executor().submit(abs, -3).add_done_callback(lambda done: print(done.result()))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "3\n"
    assert os.listdir() == []


def test_losing_its_folder_fails_the_calls_and_removes_their_jobs(api):
    with Executor() as executor:
        future = executor.submit(time.sleep, 600)
        jobs = running(api)
        shutil.rmtree(*os.listdir())
        assert "can no longer be followed" in str(future.exception(PATIENCE))
    assert [job.status for job in api.wait(jobs, through_holds=True)] == [JobStatus.REMOVED]


@pytest.mark.root
def test_a_result_that_belongs_to_another_user_is_not_unpickled(api, monkeypatch):
    monkeypatch.setattr(Executor, "_pass_on_output", lambda self, name: os.chown(self._folder / f"{name}.result", 1, 1))
    with Executor() as executor, pytest.raises(JobError, match="another user's"):
        executor.submit(abs, -1).result(PATIENCE)


def test_commands_that_it_sets_itself_are_refused():
    with pytest.raises(ValueError, match="sets log itself"):
        kuntur.Executor({"Log": "mine"})
