"""The CPU that kernels are compiled for, as far as their shape depends on it."""

from typing import NamedTuple

from llvmlite import binding
from numba import config
from numba.core.codegen import get_host_cpu_features

_PROBE = """
declare <16 x float> @llvm.floor.v16f32(<16 x float>)
declare <16 x float> @llvm.fmuladd.v16f32(<16 x float>, <16 x float>, <16 x float>)

define <16 x float> @probe(<16 x float> %x, <16 x float> %y) {
    %whole = call <16 x float> @llvm.floor.v16f32(<16 x float> %x)
    %result = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %x, <16 x float> %y, <16 x float> %whole)
    ret <16 x float> %result
}
"""


class Target(NamedTuple):
    """It has so many vector `registers`, each of `lanes` float32 numbers. A `cache_line` is in bytes."""

    registers: int
    lanes: int
    has_fma: bool
    has_floor: bool
    is_x86: bool
    cache_line: int


def describe(triple: str, cpu: str, features: str) -> Target:
    """Read it off the code that LLVM emits, since a CPU's name implies features, and features imply each other.

    On Arm that code is NEON even where the CPU has SVE, because our vectors have a fixed length.
    """
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features)
    module = binding.parse_assembly(_PROBE)
    module.triple = triple
    assembly = machine.emit_assembly(module)
    is_x86 = triple.startswith("x86")
    lanes = 16 if "zmm" in assembly else 8 if "ymm" in assembly else 4
    return Target(
        registers=16 if is_x86 and lanes < 16 else 32,
        lanes=lanes,
        has_fma="mulps" not in assembly,
        has_floor="floorf" not in assembly,
        is_x86=is_x86,
        cache_line=128 if not is_x86 and "apple" in triple + cpu else 64,
    )


binding.initialize_native_target()
binding.initialize_native_asmprinter()
# Numba compiles for the same name and features, and keys the cache by them, so cached code suits the rows' padding.
TARGET = describe(
    binding.get_process_triple(),
    binding.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME,
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES,
)
