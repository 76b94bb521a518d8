import textwrap

import pytest

from kuntur.dag.reader import Reading, read_dag


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(textwrap.dedent(text).lstrip("\n").encode())
        return name

    return write


@pytest.fixture
def read(write):
    return lambda text: read_dag([write("top.dag", text)], Reading())
