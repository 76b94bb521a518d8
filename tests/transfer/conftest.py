import pytest
from harness.files import in_new_folder, running_pool

PLUGIN = """#!/bin/sh
# An old-style plugin, which moves one file in each run.
[ "$1" = -classad ] && exec printf 'PluginType = "FileTransfer"\\nSupportedMethods = "echo"\\n'
case $1 in *missing) echo "no such thing" >&2; exit 3;; esac
echo "$1" > "$2"
"""


@pytest.fixture(scope="module")
def shared_pool():
    yield from running_pool(lambda pool: f"FILETRANSFER_PLUGINS = {pool.write('echo_plugin', PLUGIN, 'root')}\n")


@pytest.fixture
def pool(shared_pool):
    """A pool that is running already."""
    return in_new_folder(shared_pool)
