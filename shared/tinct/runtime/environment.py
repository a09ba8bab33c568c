"""The only reader of TINCT_THREADS, TINCT_CACHE_DIR and TINCT_MODELS_DIR."""

import functools
import math
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from tinct.errors import create_field_error


def get_cache_directory() -> Path:
    """Return the directory of scans and collections that can be rebuilt."""
    return Path(os.environ.get("TINCT_CACHE_DIR") or platformdirs.user_cache_path("tinct"))


def get_models_directory() -> Path:
    """Return the directory of model files."""
    return Path(os.environ.get("TINCT_MODELS_DIR") or platformdirs.user_cache_path("tinct") / "models")


@functools.cache
def get_thread_count() -> int:
    """Return how many threads one call may use: TINCT_THREADS, or else the cores that the process may use."""
    if setting := os.environ.get("TINCT_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise create_field_error("TINCT_THREADS", f"must be an integer of at least 1, not {setting!r}")
        return int(setting)
    core_count = os.process_cpu_count() or 1
    return math.ceil(min(core_count, read_cpu_limit()))


def read_cpu_limit(
    cgroup_root: Path = Path("/sys/fs/cgroup"), membership_path: Path = Path("/proc/self/cgroup")
) -> float:
    """Return the lowest CPU limit, in cores, of the process's cgroup and its ancestors, or infinity."""
    directories = [cgroup_root, cgroup_root / "cpu"]  # a container may have its own cgroup mounted as the root
    with suppress(OSError):
        for line in membership_path.read_text(errors="replace").splitlines():
            _, controllers, cgroup_name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                hierarchy, cgroup = cgroup_root / "cpu" if controllers else cgroup_root, Path(cgroup_name.lstrip("/"))
                directories += [hierarchy / ancestor for ancestor in (cgroup, *cgroup.parents)]
    return min(map(_read_cpu_quota, directories))


def _read_cpu_quota(directory: Path) -> float:
    for file_names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # cgroup v2, then v1
        with suppress(OSError):
            quota, period = " ".join((directory / file_name).read_text() for file_name in file_names).split()
            return int(quota) / int(period) if quota.isdecimal() else math.inf
    return math.inf
