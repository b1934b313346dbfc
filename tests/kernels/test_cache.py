"""The compile cache, whatever state it is in."""

import errno
import logging
import os
import sys
import sysconfig

import numba
import numpy as np
import pytest

from fastvec._base.notices import progress_bar
from fastvec.kernels import cache
from fastvec.kernels.jit import inner, kernel

from ..conftest import python

pytestmark = pytest.mark.slow


def double(x):
    return 2 * x


@pytest.fixture
def compiles(tmp_path, monkeypatch, caplog):
    """Whether a new process would have to compile `double`, with a cache folder of its own."""
    numba.config.reload_config()  # The first compilation does so too, and would undo the next line.
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_told", set())
    caplog.set_level(logging.INFO, "fastvec.kernels")

    def compiles(x=21):
        compiled = kernel(double)
        assert compiled(x) == 2 * x
        return bool(compiled.stats.cache_misses)

    return compiles


def flip_a_bit(content):
    return content[: len(content) // 2] + bytes([content[len(content) // 2] ^ 1]) + content[len(content) // 2 + 1 :]


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-9], flip_a_bit])
def test_a_damaged_cache_entry_is_compiled_again_and_mended(compiles, tmp_path, suffix, damage):
    assert compiles()
    (path,) = tmp_path.rglob(f"*{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert (compiles(), compiles()) == (True, False)


def test_a_cache_that_takes_no_writes_is_still_read_and_each_notice_comes_once(compiles, monkeypatch, caplog):
    def read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    assert compiles()
    monkeypatch.setattr(os, "replace", read_only)
    assert [compiles(), compiles(0.5), compiles(0.5)] == [False, True, True]
    compiling, not_kept = caplog.messages
    assert compiling.startswith("Compiling for this CPU")
    assert "NUMBA_CACHE_DIR" in not_kept


def test_entries_go_to_the_users_cache_folder(compiles, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(cache, "user_cache_dir", lambda name, **_: tmp_path / name)
    assert (compiles(), compiles()) == (True, False)
    assert {path.parent for path in tmp_path.rglob("*.nb?")} == {tmp_path / "numba" / "fastvec"}


def test_a_user_without_a_home_keeps_nothing_in_the_working_folder(compiles, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(cache, "user_cache_dir", lambda name, **_: f"~/.cache/{name}")  # As `expanduser` leaves it.
    monkeypatch.chdir(tmp_path)
    assert (compiles(), compiles()) == (True, True)
    assert list(tmp_path.iterdir()) == []
    assert "NUMBA_CACHE_DIR" in caplog.messages[-1]


def test_a_full_cache_loses_its_least_recently_used_entries(compiles, tmp_path, monkeypatch):
    folder = tmp_path / "fastvec"
    assert compiles(1)
    for path in folder.iterdir():
        os.utime(path, (1e9, 1e9))
    entry_size = sum(path.stat().st_size for path in folder.iterdir())
    stale = folder / "kernel_of_an_old_release-8lanes-0123456789abcdef.1.nbc"
    foreign = folder / "notes.txt"
    for path in stale, foreign:
        path.write_bytes(bytes(entry_size))
        os.utime(path, (1.1e9, 1.1e9))
    monkeypatch.setattr(cache, "_MAX_BYTES", 1.5 * entry_size)
    assert not compiles(1)  # The oldest entry becomes the last one used.
    assert compiles(0.5)
    assert not stale.exists()
    assert foreign.exists()
    assert (compiles(1), compiles(0.5)) == (False, False)


def test_each_abi_has_entries_of_its_own(compiles, monkeypatch):
    """The two builds of Python 3.14 have one version number, and crash on each other's code."""

    def compiles_under(abi):
        monkeypatch.setitem(sysconfig.get_config_vars(), "EXT_SUFFIX", f".{abi}.so")
        return compiles()

    abis = ["cpython-314-x86_64-linux-gnu", "cpython-314t-x86_64-linux-gnu", "cpython-314-x86_64-linux-musl"]
    assert [compiles_under(abi) for abi in abis * 2] == [True] * 3 + [False] * 3


def test_no_two_signatures_widths_or_sources_share_a_file(compiles, tmp_path, monkeypatch):
    assert all([compiles(), compiles(np.float32(2))])
    monkeypatch.setattr(cache, "WIDTH", 24 - cache.WIDTH)
    assert compiles()
    monkeypatch.setattr(cache, "_SOURCES", cache._SOURCES + b"# An edit to a function that kernels inline.")
    assert compiles()
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.nbc"))) == 4
    assert {path.name.split("-")[1] for path in tmp_path.rglob("*.nb?")} == {"8lanes", "16lanes"}


def test_a_progress_bar_explains_the_pause_once(compiles, monkeypatch, capsys):
    monkeypatch.setattr(logging.getLogger("fastvec.kernels"), "propagate", False)
    assert compiles(1j)  # With nobody listening, the notice is kept for later.
    for x in (1, 0.5):
        with progress_bar(True, "Training"):
            assert compiles(x)
    assert capsys.readouterr().err.count("Compiling for this CPU") == 1


@pytest.mark.parametrize(
    "hook", ["caching.IndexDataCacheFile", "compiler.CompileResult._reduce", "cpu.CPUTargetOptions"]
)
def test_kernels_run_when_numba_lacks_a_private_hook(compiles, monkeypatch, hook):
    monkeypatch.delattr(f"numba.core.{hook}")
    if hook.startswith("caching"):
        monkeypatch.delitem(sys.modules, cache.__name__)
    assert (compiles(), compiles()) == (True, not hook.startswith("cpu"))


def test_this_numba_has_every_private_hook(compiles):
    """Losing one would cost time without a word."""
    compiled = kernel(lambda x: x, allocates=False)
    assert compiled(1) == 1
    assert compiled.targetoptions.items() >= {"_nrt": False, "no_cfunc_wrapper": True}.items()
    assert inner(double).targetoptions.keys() >= {"no_cpython_wrapper", "forceinline"}
    assert "_optimize_functions" in dir(type(compiled.overloads[compiled.signatures[0]].library))


def test_disabling_the_compiler_is_named():
    with pytest.raises(AssertionError, match="NUMBA_DISABLE_JIT is set"):
        python("import fastvec; fastvec.train(['a b'] * 9)", env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
