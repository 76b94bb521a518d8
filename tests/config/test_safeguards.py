"""A knob that confines jobs or keeps someone out, and that nothing reads, stops the pool from starting."""

import pytest

from kuntur.config import Config
from kuntur.config.check import require_safeguards
from kuntur.errors import InputError


@pytest.mark.parametrize(
    ("name", "restricting", "harmless"),
    [
        ("LIMIT_DIRECTORY_ACCESS", "/home, /data", ""),
        ("DISABLE_SETUID", "true", "false"),
        ("STARTER_RLIMIT_AS", "4096", "0"),
        ("CGROUP_HARD_MEMORY_LIMIT_EXPR", "Memory / 2", ""),
        ("COLLECTOR_REQUIREMENTS", 'Site == "ours"', ""),
    ],
)
def test_a_restriction_is_refused_only_if_it_restricts(name, restricting, harmless):
    require_safeguards(Config.from_text(f"{name} = {harmless}"))
    with pytest.raises(InputError, match=f"cannot enforce {name}"):
        require_safeguards(Config.from_text(f"{name} = {restricting}"))
