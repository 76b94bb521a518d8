"""The classad_eval command."""

import sys

import pytest

from kuntur.cli.classad_eval import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job").write_text("{\n[ x = 7; z = 10 ]\n,\n[ x = 0 ]\n}\n")
    (tmp_path / "slot").write_bytes(b"\xef\xbb\xbfx = 8\r\ny = 9\r\n")
    (tmp_path / "bad").write_text("x = 8\ny = (\n")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["classad_eval", *words])
        return main(), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("words", "output"),
    [
        (["1 + 1"], "[ ]\n2\n"),
        (["x = y", "x", "x", "y = 7", "x"], "[ x = y ]\nundefined\nundefined\n[ x = y; y = 7 ]\n7\n"),
        (["a = 2; b = 3", "a", "-quiet", "[ a = 4 ]", "-a * b"], "[ a = 2; b = 3 ]\n2\n-12\n"),
        (["-quiet", "-my-file", "job", "-target-file", "slot", "x", "TARGET.x", "y + z"], "7\n8\n19\n"),
    ],
)
def test_words_act_in_order(words, output, run):
    assert run(*words) == (0, output, "")


def test_a_limit_is_named_on_standard_error(run):
    status, output, errors = run("-quiet", "a = a", "a")
    assert (status, output) == (0, "error\n")
    assert "refers to itself" in errors


@pytest.mark.parametrize(
    ("words", "told"),
    [(["1 +"], "ends where"), (["-file", "bad"], "bad, line 2"), (["-file", "absent"], "absent"), (["-file"], "FILE")],
)
def test_a_mistake_fails_with_a_message(words, told, run):
    status, _, errors = run(*words)
    assert status == 1
    assert told in errors
