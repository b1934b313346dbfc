"""The cores and the memory that this process may use."""

import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from .checks import InputError

_CGROUP = Path("/sys/fs/cgroup")
_PROCESS = Path("/proc/self")


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control groups and of all their ancestors, any of which may set a limit.

    A container sees its own group as the top folder, so there the folders below it may not exist.
    """
    with suppress(OSError):
        for line in os.fsdecode((_PROCESS / "cgroup").read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                # Version 2 has one tree, and names no controller. Version 1 has a tree for each.
                top = _CGROUP / controller if controllers else _CGROUP
                group = Path(name.lstrip("/"))
                yield from (top / folder for folder in (group, *group.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """The numbers in some files; none if a file is missing, or says "max" for no limit."""
    with suppress(OSError, ValueError):
        return [int(field) for name in names for field in (folder / name).read_text().split()]
    return []


@lru_cache(maxsize=1)
def _quotas(second: int) -> list[int]:
    """In cores. The files take longer to read than a short text takes to answer, so they are read once a `second`."""
    quotas = []
    for group in _groups("cpu"):
        match _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                quotas.append(math.ceil(quota / period))
    return quotas


def cores() -> int:
    """The cores left by CPU affinity and by every quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_quotas(int(time.monotonic()))])


def memory() -> float:
    """The least of physical memory and every limit, in bytes."""
    if sys.platform == "win32":  # Windows refuses at once what will not fit, so nothing need be foreseen.
        return math.inf
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    limits = [page * os.sysconf("SC_PHYS_PAGES")]
    for group in _groups("memory"):
        limits += _numbers(group, "memory.max") or _numbers(group, "memory.limit_in_bytes")
    # `ulimit -v` also counts addresses that hold no data, such as most of those of libraries and threads' stacks.
    addressed, resident, *_ = _numbers(_PROCESS, "statm") or (0, 0)
    for kind, unused in ((resource.RLIMIT_AS, page * (addressed - resident)), (resource.RLIMIT_DATA, 0)):
        limit = resource.getrlimit(kind)[0]
        if limit != resource.RLIM_INFINITY:
            limits.append(max(limit - unused, 0))
    return min(limits)


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that cannot fit, since Linux would grant the memory now and kill the process later."""
    limit = memory()
    if size > limit:
        raise InputError(
            f"{what} would need {size / 1e9:,.2f} GB of memory, and the limit is {limit / 1e9:,.2f} GB; {remedy}"
        )
