import errno
import os
import select
import subprocess
import sys

import pytest

from kuntur.system_calls import copy_range, memory_file, process_descriptor


def test_a_memory_file_holds_what_is_written_and_is_not_passed_to_programs():
    with open(memory_file("secret"), "w+b") as file:
        file.write(b"key")
        file.seek(0)
        assert file.read() == b"key"
        assert os.readlink(f"/proc/self/fd/{file.fileno()}").startswith("/memfd:secret")
        assert not os.get_inheritable(file.fileno())


def test_a_process_descriptor_becomes_readable_when_the_process_ends():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child, open(process_descriptor(child.pid)) as ended:
        assert select.select([ended], [], [], 0)[0] == []
        child.stdin.close()
        assert select.select([ended], [], [], 60)[0] == [ended]
    with pytest.raises(ProcessLookupError):
        process_descriptor(child.pid)


def test_a_range_past_4_gib_is_copied_to_where_the_target_stands():
    with open(memory_file("source"), "wb") as source, open(memory_file("target"), "w+b", buffering=0) as target:
        os.pwrite(source.fileno(), b"abcdef", 2**32)
        target.write(b">")
        assert copy_range(source.fileno(), target.fileno(), 2**32 + 1, 3) == 3
        assert copy_range(source.fileno(), target.fileno(), 2**32 + 6, 3) == 0
        assert os.pread(target.fileno(), 9, 0) == b">bcd"
        with pytest.raises(OSError) as raised:
            copy_range(-1, target.fileno(), 0, 1)
        assert raised.value.errno == errno.EBADF


def test_only_the_descriptors_that_are_named_stay_open():
    program = (
        "import os; from kuntur.system_calls import close_all_but\n"
        "for number in (5, 6, 900): os.dup2(1, number)\n"
        "close_all_but(1, 6); print(*(n for n in range(1000) if os.path.exists(f'/proc/self/fd/{n}')))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 6\n"
