"""How many cores this process may keep busy."""

import math
import os
from pathlib import Path

#: A container's CPU limit under cgroup v2, then v1: a quota and the period that it is for.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The least of what the machine, the process's affinity and its container allow."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        if all((cgroup / name).is_file() for name in names):
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota.isdigit():
                return min(cores, math.ceil(int(quota) / int(period)))
    return cores
