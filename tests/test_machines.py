"""Other systems, limits, kills and damaged caches."""

import errno
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import fastvec
from fastvec._base import locks
from fastvec._base.atomic import replacing

from .conftest import ROOT

VECTORS = fastvec.Vectors(["a", "b"], [[1, 0], [0, 1]])


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@contextmanager
def until_killed(block, folder):
    """Another process, which stays inside a `with` block in `folder` and is killed at the end."""
    script = (
        "import pathlib, sys; from fastvec._base.locks import *; from fastvec._base.atomic import *\n"
        f"with {block}\nprint(flush=True); sys.stdin.read()".replace("\nprint", "; print")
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
        with locks.temporary_folder():
            VECTORS.save(tmp_path / "other.txt")

    later_run()
    before = names(tmp_path)
    block = "owning('run'), replacing('model') as draft, temporary_folder() as f: draft.touch(); (f / 'x').touch()"
    with until_killed(block, tmp_path):
        during = names(tmp_path)
        later_run()
        with pytest.raises(OSError, match="run is in use by another run"), locks.owning(tmp_path / "run"):
            pass
        assert names(tmp_path) == during
    assert names(tmp_path) == during != before
    with locks.owning(tmp_path / "run"):
        later_run()
    assert names(tmp_path) == before


def test_one_thread_at_a_time_owns_a_path(tmp_path):
    def attempts(_):
        won = 0
        for _ in range(200):
            with suppress(BlockingIOError), locks.owning(tmp_path / "run"):
                (tmp_path / "run").touch(exist_ok=False)
                (tmp_path / "run").unlink()
                won += 1
            with replacing(tmp_path / "file") as draft:
                draft.touch()
        return won

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(attempts, range(4))) > 0
    assert names(tmp_path) == ["file"]


def test_a_file_system_without_locks_refuses_nothing_and_sweeps_nothing(tmp_path, monkeypatch):
    def unsupported(descriptor):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(locks, "_lock", unsupported)
    with locks.owning(tmp_path / "file"), replacing(tmp_path / "file") as draft:
        draft.write_text("first")
        with replacing(tmp_path / "file") as second:
            second.write_text("second")
    assert (names(tmp_path), (tmp_path / "file").read_text()) == (["file"], "first")


def test_a_draft_that_cannot_replace_a_mapped_file_is_kept_and_named(tmp_path, monkeypatch):
    path = tmp_path / "model.parquet"
    path.write_text("old")

    def as_on_windows(draft, target):
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        with pytest.raises(PermissionError, match="kept as") as caught:
            VECTORS.save(path)
    assert path.read_text() == "old"
    (kept,) = set(tmp_path.iterdir()) - {path}
    VECTORS.save(path)
    assert str(kept) in str(caught.value)
    assert fastvec.load(kept) == VECTORS


def test_the_longest_file_name_can_be_saved(tmp_path):
    VECTORS.save(tmp_path / ("x" * 251 + ".txt"))
    assert len(names(tmp_path)) == 1
