"""What is read off LLVM's code about a CPU."""

import os

import pytest
from llvmlite import binding

from fastvec.kernels.llvm import TARGET, describe

from ..conftest import python

X86 = "x86_64-unknown-linux-gnu"
ARM = "aarch64-unknown-linux-gnu"


@pytest.mark.parametrize(
    ("triple", "cpu", "features", "registers", "lanes", "has_fma", "has_floor", "cache_line"),
    [
        (X86, "generic", "", 16, 4, False, False, 64),
        (X86, "nehalem", "", 16, 4, False, True, 64),
        (X86, "sandybridge", "", 16, 8, False, True, 64),
        (X86, "haswell", "", 16, 8, True, True, 64),
        (X86, "generic", "+avx2,+fma", 16, 8, True, True, 64),
        (X86, "skylake-avx512", "", 32, 16, True, True, 64),
        (X86, "skylake-avx512", "-avx512f", 16, 8, True, True, 64),
        ("x86_64-pc-windows-msvc", "skylake-avx512", "", 32, 16, True, True, 64),
        ("x86_64-apple-darwin", "haswell", "", 16, 8, True, True, 64),
        (ARM, "generic", "", 32, 4, True, True, 64),
        (ARM, "neoverse-v1", "+sve", 32, 4, True, True, 64),
        (ARM, "apple-m1", "", 32, 4, True, True, 128),
        ("arm64-apple-darwin", "generic", "", 32, 4, True, True, 128),
    ],
)
def test_a_cpu_is_described(triple, cpu, features, registers, lanes, has_fma, has_floor, cache_line):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        binding.Target.from_triple(triple)
    except RuntimeError:
        pytest.skip(f"this build of LLVM cannot compile for {triple}")
    assert describe(triple, cpu, features) == (registers, lanes, has_fma, has_floor, "x86" in triple, cache_line)


@pytest.mark.slow
@pytest.mark.skipif(not TARGET.is_x86, reason="these CPUs are x86's")
@pytest.mark.parametrize(
    "settings",
    [
        {"NUMBA_CPU_NAME": "generic"},
        {"NUMBA_CPU_NAME": "nehalem"},  # Numba then keeps the host's features.
        {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""},
        {"NUMBA_ENABLE_AVX": "0"},
    ],
    ids=str,
)
def test_kernels_follow_numbas_settings(settings):
    code = (
        "from fastvec.kernels.llvm import TARGET; from tests.kernels import test_simd as t\n"
        "t.test_lane_by_lane(); t.test_products_over_any_number_of_rows_and_columns(7, 7, True)\n"
        "(assembly,) = t.collect_and_spread.inspect_asm().values()\n"
        "print(TARGET.lanes, 16 if 'zmm' in assembly else 8 if 'ymm' in assembly else 4)"
    )
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CPU")}
    described, compiled = python(code, env=inherited | settings).split()
    assert described == compiled
