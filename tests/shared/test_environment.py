"""The CPU limit that the process reads from its environment."""

import math

import pytest

from tinct.runtime.environment import read_cpu_limit


@pytest.mark.parametrize(
    ("files", "expected_cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 1.5),
        ({"cpu.max": "max 100000\n"}, math.inf),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0.5),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
        ({}, math.inf),
        ({"system.slice/tinct.service/cpu.max": "200000 100000\n"}, 2),
        ({"system.slice/tinct.service/cpu.max": "max 100000\n", "system.slice/cpu.max": "300000 100000\n"}, 3),
        ({"system.slice/other.service/cpu.max": "100000 100000\n"}, math.inf),
        ({"cpu/v1.service/cpu.cfs_quota_us": "400000\n", "cpu/v1.service/cpu.cfs_period_us": "100000\n"}, 4),
    ],
)
def test_cpu_limit_is_read_from_cgroup(tmp_path, files, expected_cores):
    membership_path = tmp_path / "membership"
    membership_path.write_text(
        "2:cpuset:/system.slice/other.service\n1:cpu,cpuacct:/v1.service\n0::/system.slice/tinct.service\n"
    )
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert read_cpu_limit(tmp_path, membership_path) == expected_cores
