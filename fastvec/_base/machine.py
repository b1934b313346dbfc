"""The cores and the memory that this process may use."""

import math
import os
from contextlib import suppress
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def _cgroup_numbers(*names: str) -> list[int]:
    """The numbers in a container's control files; none where there is no such file or no limit."""
    with suppress(OSError, ValueError):
        return [int(field) for name in names for field in (_CGROUP / name).read_text().split()]
    return []


def cores() -> int:
    """The cores left by CPU affinity and a container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup_numbers("cpu.max") or _cgroup_numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(count, math.ceil(quota[0] / quota[1])) if quota and quota[0] > 0 else count


def memory() -> float:
    """Bytes of physical memory, or a container's limit. Windows does not say, but it refuses what will not fit."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
    return min([physical, *_cgroup_numbers("memory.max"), *_cgroup_numbers("memory/memory.limit_in_bytes")])


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that cannot fit, since Linux would grant the memory now and kill the process later."""
    if size > memory():
        raise ValueError(
            f"{what} would need {size / 1e9:,.1f} GB of memory, and there is {memory() / 1e9:,.1f} GB; {remedy}"
        )
