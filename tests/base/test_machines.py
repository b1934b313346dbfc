"""Other systems, limits, kills and damaged caches."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import fastvec
from fastvec._base import atomic, machine
from fastvec._base.destination import Destination

from ..conftest import ROOT, python

pytestmark = pytest.mark.slow

VECTORS = fastvec.Vectors(["a", "b"], [[1, 0], [0, 1]])


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@contextmanager
def until_killed(block, folder):
    """Another process, which stays inside a `with` block in `folder` and is killed at the end."""
    script = (
        f"import pathlib, sys; from fastvec._base.atomic import *; from fastvec._base.destination import *\n"
        f"with {block}; print(flush=True); sys.stdin.read()"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(folder)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder, env=environment, **pipes) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


def test_what_a_process_owns_is_safe_until_it_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "fastvec-0123456789abcdef").mkdir()  # The user's own: no lock file ever stood beside it.

    def later_run():
        with atomic.temporary_folder():
            VECTORS.save(tmp_path / "other.txt")

    later_run()
    before = names(tmp_path)
    block = "owning('run'), Destination('model').draft() as d, temporary_folder() as f: d.touch(); (f / 'x').touch()"
    with until_killed(block, tmp_path):
        during = names(tmp_path)
        later_run()
        with pytest.raises(OSError, match="run is in use by another run"), atomic.owning(tmp_path / "run"):
            pass
        assert names(tmp_path) == during
    assert names(tmp_path) == during != before
    with atomic.owning(tmp_path / "run"):
        later_run()
    assert names(tmp_path) == before


def test_one_thread_at_a_time_owns_a_path(tmp_path):
    def attempts(_):
        won = 0
        for _ in range(200):
            with suppress(BlockingIOError), atomic.owning(tmp_path / "run"):
                (tmp_path / "run").touch(exist_ok=False)
                (tmp_path / "run").unlink()
                won += 1
            with Destination(tmp_path / "file").draft() as draft:
                draft.touch()
        return won

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(attempts, range(4))) > 0
    assert names(tmp_path) == ["file"]


def test_a_file_system_without_locks_refuses_nothing_and_sweeps_nothing(tmp_path, monkeypatch):
    def unsupported(descriptor):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(atomic, "_lock", unsupported)
    with atomic.owning(tmp_path / "file"), Destination(tmp_path / "file").draft() as draft:
        draft.write_text("first")
        with Destination(tmp_path / "file").draft() as second:
            second.write_text("second")
    assert (names(tmp_path), (tmp_path / "file").read_text()) == (["file"], "first")


def test_the_longest_file_name_can_be_saved(tmp_path):
    VECTORS.save(tmp_path / ("x" * 251 + ".txt"))
    assert len(names(tmp_path)) == 1


@pytest.mark.parametrize(
    ("groups", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "1000"}, 3, 1000),
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/step/memory.max": "max"}, 64, None),
        (
            "0::/user.slice/a:b/task",
            {
                "user.slice/cpu.max": "400000 100000",
                "user.slice/a:b/cpu.max": "800000 100000",
                "user.slice/a:b/memory.max": "2000",
                "user.slice/a:b/task/memory.max": "3000",
                "other.slice/memory.max": "1",
            },
            4,
            2000,
        ),
        (
            "4:memory:/slurm/job\n3:cpuset:/other\n2:cpu,cpuacct:/slurm/job\n0::/",
            {
                "cpu/slurm/job/cpu.cfs_quota_us": "-1",
                "cpu/slurm/job/cpu.cfs_period_us": "100000",
                "cpu/slurm/cpu.cfs_quota_us": "50000",
                "cpu/slurm/cpu.cfs_period_us": "100000",
                "memory/slurm/job/memory.limit_in_bytes": "9223372036854771712",
                "memory/slurm/memory.limit_in_bytes": "5000",
            },
            1,
            5000,
        ),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "7000"}, 64, 7000),
        (None, {}, 64, None),
    ],
)
def test_the_tightest_limit_of_any_ancestor_holds(tmp_path, monkeypatch, groups, files, cores, memory):
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine, "_quotas", machine._quotas.__wrapped__)
    unlimited = machine.memory()
    for name, content in (files | ({"cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert (machine.cores(), machine.memory()) == (cores, memory or unlimited)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_memory_is_what_an_address_limit_really_leaves():
    code = (
        "import resource, numpy as np; from fastvec._base import machine\n"
        "size = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (size + 10**9, size + 10**9))\n"
        "np.empty(9 * 10**8, 'u1'); print(machine.memory())"
    )
    assert 0.95e9 < float(python(code)) < 1.3e9


def test_a_checkout_without_symbolic_links_works(tmp_path):
    for folder in ("fastvec", "kernels", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("kernels", "data", "*.nb?"))
    for link in ("kernels", "data"):
        (tmp_path / "fastvec" / link).write_text(f"../{link}")  # As Git writes a link on Windows.
    code = (
        "from fastvec.kernels import jit; from fastvec._base.shipped import shipped_path\n"
        "print(jit.__file__, shipped_path('weat.toml').resolve(strict=True), sep='\\n')"
    )
    found = [Path(line).relative_to(tmp_path).as_posix() for line in python(code, cwd=tmp_path).splitlines()]
    assert found == ["kernels/jit.py", "data/weat.toml"]
