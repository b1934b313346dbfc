"""The compile cache, whatever state it is in."""

import errno
import logging
import os
import sys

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
    """Whether a new process would have to compile `double`, with two cache folders of its own."""
    monkeypatch.setattr(cache, "_folders", lambda: [tmp_path / "package", tmp_path / "user"])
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


def test_the_users_folder_serves_when_the_packages_cannot(compiles, tmp_path):
    (tmp_path / "package").touch()
    assert (compiles(), compiles()) == (True, False)


def test_no_two_signatures_widths_or_sources_share_a_file(compiles, tmp_path, monkeypatch):
    assert all([compiles(), compiles(np.float32(2))])
    monkeypatch.setattr(cache, "WIDTH", 24 - cache.WIDTH)
    assert compiles()
    monkeypatch.setattr(cache, "_SOURCES", cache._SOURCES + b"# An edit to a function that kernels inline.")
    assert compiles()
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.nbc"))) == 4
    assert {name.split("-")[1] for name in os.listdir(tmp_path / "package")} == {"8lanes", "16lanes"}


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
