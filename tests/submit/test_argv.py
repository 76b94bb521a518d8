import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.submit.argv import job_arguments, job_environment, join_new, split_new


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.text("a '\"\t\né\\", max_size=6), max_size=4))
def test_any_words_survive_the_new_syntax(words):
    assert split_new(join_new(words)) == words


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", []),
        ("arguments = a   b\tc", ["a", "b", "c"]),
        (r"arguments = say \"hi\" back\slash", ["say", '"hi"', "back\\slash"]),
        ("arguments = a\u00a0b", ["a\u00a0b"]),
        ("""arguments = "one 'two  words' '' 'it''s' ""q""\"""", ["one", "two  words", "", "it's", '"q"']),
        ("shell = echo 'a  b' | wc", ["-c", "echo 'a  b' | wc"]),
    ],
)
def test_a_job_gets_the_words_that_its_file_gives(desk, line, words):
    assert job_arguments(desk.job(line)) == words


def test_jobs_of_one_cluster_may_use_different_syntaxes(desk):
    jobs = desk.jobs('queue arguments from (\n"\'a b\'"\nc d\n""\ne\n)')
    assert [job_arguments(job) for job in jobs] == [["a b"], ["c", "d"], [], ["e"]]
    jobs = desk.jobs('queue arguments from (\nc d\n""\n"\'a b\'"\n)')
    assert [job_arguments(job) for job in jobs] == [["c", "d"], [], ["a b"]]


@pytest.mark.parametrize(
    ("line", "variables"),
    [
        ("environment = A=1;B=two words; C=", {"A": "1", "B": "two words", "C": ""}),
        ("environment = \"A=1 B='two words' C=a;b\"", {"A": "1", "B": "two words", "C": "a;b"}),
        ("environment = |A=1;2|B=3", {"A": "1;2", "B": "3"}),
        ("env = A=x=y", {"A": "x=y"}),
        ("getenv = true", {"HOME": "/home/ada", "PATH": "/bin", "PAGER": "less"}),
        ("getenv = pa*, !PAGER", {"PATH": "/bin"}),
        ("getenv = HOME PATH\nenvironment = HOME=/x", {"HOME": "/x", "PATH": "/bin"}),
    ],
)
def test_a_job_gets_the_variables_that_its_file_gives(desk, line, variables):
    desk.environ = {"HOME": "/home/ada", "PATH": "/bin", "PAGER": "less", "LINES": "a\nb", "BYTES": "\udcff"}
    assert job_environment(desk.job(line)) == variables


def test_kuntur_as_the_executable_is_the_workers_own(desk):
    jobs = desk.jobs('executable = kuntur\nqueue arguments from (\n"mpirun \'a b\'"\nmpirun c\nmpirun d\n"e"\n)')
    assert {(job["Cmd"], job["TransferExecutable"]) for job in jobs} == {("/usr/bin/env", False)}
    words = [["mpirun", "a b"], ["mpirun", "c"], ["mpirun", "d"], ["e"]]
    assert [job_arguments(job) for job in jobs] == [["kuntur", *rest] for rest in words]
    assert desk.column("executable = kuntur\narguments = mpirun a\nqueue 3", "Args") == ["kuntur mpirun a"] * 3
