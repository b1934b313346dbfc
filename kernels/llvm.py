"""The scaffolding for writing vector primitives in LLVM's intermediate language."""

import hashlib
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

_MAX_COPIED = 3  # Fields. A smaller tuple within a reference is still read whole, so it can be unpacked.
_PROBE = """
declare <16 x float> @llvm.floor.v16f32(<16 x float>)
declare <16 x float> @llvm.fmuladd.v16f32(<16 x float>, <16 x float>, <16 x float>)

define <16 x float> @probe(<16 x float> %x, <16 x float> %y) {
    %whole = call <16 x float> @llvm.floor.v16f32(<16 x float> %x)
    %result = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %x, <16 x float> %y, <16 x float> %whole)
    ret <16 x float> %result
}
"""
GROUP = 8  # Eight sums hide the latency of a multiply-add, and eight row addresses fit in registers.
INT = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), GROUP)
INTS = ir.VectorType(INT, GROUP)


# Named tuples by reference. Numba passes a tuple as all its fields, and an array as seven numbers or more. For a
# thread's whole state that is hundreds of arguments in each call, and compiling those takes longer than the work does.


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}{hashlib.sha256(target.name.encode()).hexdigest()[:12]}")

    @property
    def key(self) -> Any:
        return self.target


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, cgutils.voidptr_t)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        field = reference.target[reference.target.fields.index(name)]
        return _Reference(field) if isinstance(field, types.NamedTuple) and len(field) > _MAX_COPIED else field


@lower_getattr_generic(_Reference)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, reference: _Reference, address: Any, name: str) -> Any:
    whole = builder.bitcast(address, context.get_value_type(reference.target).as_pointer())
    field = cgutils.gep_inbounds(builder, whole, 0, reference.target.fields.index(name))
    if isinstance(_Fields(context.typing_context).generic_resolve(reference, name), _Reference):
        return builder.bitcast(field, cgutils.voidptr_t)
    return builder.load(field)


@intrinsic  # type: ignore[untyped-decorator]
def reference(_: Any, named_tuple: Any) -> Any:
    """It reads like the tuple, by its fields' names, until the function that made it returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return _Reference(named_tuple)(named_tuple), generate


# The CPU that kernels are compiled for, as far as their shape depends on it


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


# Numbers in a *slice* of a row, which is one register of AVX or AVX-512, and two of NEON or SSE.
WIDTH = max(TARGET.lanes, GROUP)

SLICE = ir.VectorType(ir.FloatType(), WIDTH)


def fits(slices: int, factors: int = 0) -> bool:
    """Whether a loop can keep so many slices and scalar factors in registers. Without FMA, a product needs one more."""
    return slices * WIDTH // TARGET.lanes + factors + (not TARGET.has_fma) <= TARGET.registers


def widest_vector(count: int) -> Any:
    """The type for a loop that keeps so many vectors: a slice if they fit, and otherwise a single register."""
    return SLICE if fits(count) else ir.VectorType(ir.FloatType(), TARGET.lanes)


# Emitting vector instructions


class Lanes(types.Type):  # type: ignore[misc]
    """Numba's type for several float32 numbers in one register."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"fastvec.Lanes({count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.count))


group_type = Lanes(GROUP)


class Emitter:
    """An LLVM builder with the few vector idioms that the primitives share."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def __getattr__(self, instruction: str) -> Any:
        return getattr(self.builder, instruction)

    def llvm(self, name: str, *operands: Any) -> Any:
        kind = operands[0].type
        signature = ir.FunctionType(kind, [kind] * len(operands))
        return self.call(
            cgutils.get_or_insert_function(self.module, signature, f"llvm.{name}.v{kind.count}f32"), operands
        )

    def shuffle(self, x: Any, y: Any, lanes: Sequence[int]) -> Any:
        return self.shuffle_vector(x, y, ir.Constant(ir.VectorType(INT, len(lanes)), list(lanes)))

    def splat(self, x: Any, lanes: int) -> Any:
        """A number in every lane. A register is returned as it is."""
        if isinstance(x.type, ir.VectorType):
            return x
        single = self.insert_element(ir.Constant(ir.VectorType(x.type, 1), ir.Undefined), x, INT(0))
        return self.shuffle(single, single, [0] * lanes)

    def alike(self, *operands: Any) -> list[Any]:
        """Numbers and registers, all as registers of one size."""
        lanes = max(getattr(x.type, "count", 0) for x in operands)
        return [self.splat(x, lanes) for x in operands]

    def totals(self, registers: list[Any]) -> Any:
        """Lane k is the sum of registers[k], for as many registers as lanes. One tree of shuffles does them all."""
        lanes = len(registers)
        # The first two levels stay within blocks of four lanes, where shuffles are cheapest. Each adds lanes that are
        # not neighbours, or LLVM would use x86's slow horizontal additions.
        blocks = range(0, lanes, 4)
        first = [block + lane for block in blocks for lane in (0, lanes, 1, lanes + 1)]
        second = [block + lane for block in blocks for lane in (0, 1, lanes, lanes + 1)]
        across = [block + lane for block in range(0, 2 * lanes, 8) for lane in range(4)]
        for chosen, gap in [(first, 2), (second, 2), (across, 4), (across, 4)][: lanes.bit_length() - 1]:
            others = [lane + gap for lane in chosen]
            pairs = zip(registers[::2], registers[1::2], strict=True)
            registers = [self.fadd(self.shuffle(p, q, chosen), self.shuffle(p, q, others)) for p, q in pairs]
        return registers[0]

    def fold(self, x: Any, lanes: int) -> Any:
        """Add the halves of x until `lanes` remain."""
        while x.type.count > lanes:
            count = x.type.count
            x = self.fadd(self.shuffle(x, x, range(count // 2)), self.shuffle(x, x, range(count // 2, count)))
        return x

    def polynomial(self, x: Any, coefficients: Sequence[float]) -> Any:
        total = constant(coefficients[0], x)
        for coefficient in coefficients[1:]:
            total = self.llvm("fmuladd", total, x, constant(coefficient, x))
        return total

    def address(self, array: Any, index: Any, kind: Any) -> Any:
        return self.bitcast(self.gep(getattr(array, "data", array), [index]), kind.as_pointer())

    def read(self, array: Any, index: Any, kind: Any = None) -> Any:
        return self.load(self.address(array, index, kind or SLICE), align=4)

    def write(self, array: Any, index: Any, value: Any) -> None:
        self.store(value, self.address(array, index, value.type), align=4)

    def prefetch(self, array: Any, index: Any, for_writing: bool) -> None:
        address = self.address(array, index, ir.IntType(8))
        signature = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
        hint = cgutils.get_or_insert_function(self.module, signature, "llvm.prefetch.p0")
        self.call(hint, [address, INT(int(for_writing)), INT(3), INT(1)])

    def floor(self, x: Any) -> Any:
        """For numbers that fit in 32 bits. On SSE2, LLVM's own would call the C library for each lane."""
        if TARGET.has_floor:
            return self.llvm("floor", x)
        whole = self.sitofp(self.fptosi(x, ir.VectorType(INT, x.type.count)), x.type)
        return self.fsub(whole, self.select(self.fcmp_ordered(">", whole, x), constant(1, x), constant(0, x)))

    def accumulate(self, total: Any, x: Any, y: Any) -> None:
        """total += x * y. A total that is narrower than x takes each part of the product in turn."""
        value = self.load(total)
        lanes = value.type.count
        for first in range(0, x.type.count, lanes):
            parts = [self.shuffle(side, side, range(first, first + lanes)) for side in (x, y)]
            value = self.llvm("fmuladd", *parts, value)
        self.store(value, total)

    def accumulators(self, count: int, operands: int) -> list[Any]:
        """Sums for dot products, in a loop that also keeps so many `operands`."""
        return [self.variable(ir.Constant(widest_vector(count + operands), None)) for _ in range(count)]

    def accumulated(self, total: Any) -> Any:
        """An accumulator as a slice. The padding is -0, since LLVM may leave out additions of that."""
        value = self.load(total)
        return self.shuffle(value, constant(-0.0, value), [min(k, value.type.count) for k in range(WIDTH)])

    def variable(self, start: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, start)

    def zeroed(self) -> Any:
        return self.variable(ir.Constant(SLICE, None))

    def rows(self, table: Any, ids: Any, first: Any, count: int = GROUP) -> list[Any]:
        """The addresses of the rows table[ids[first : first + count]]."""
        width = self.extract_value(table.shape, 1)
        numbers = [self.read(ids, self.add(first, first.type(k)), INT) for k in range(count)]
        return [self.gep(table.data, [self.mul(self.zext(number, width.type), width)]) for number in numbers]

    def factors(self, array: Any, first: Any, count: int = GROUP, lanes: int | None = None) -> list[Any]:
        """Each of array[first : first + count], spread over a slice or over so many `lanes`."""
        lanes = lanes or WIDTH
        if TARGET.is_x86:  # It broadcasts from memory.
            numbers = (self.read(array, self.add(first, first.type(k)), ir.FloatType()) for k in range(count))
            return [self.splat(number, lanes) for number in numbers]
        # Arm multiplies by any lane of a register, so four factors share one.
        packed = self.read(array, first, ir.VectorType(ir.FloatType(), count))
        return [self.shuffle(packed, packed, [k] * lanes) for k in range(count)]

    def cases(self, count: Any) -> Iterator[int]:
        """Emit the caller's loop body for each even number of rows, and branch to the least that covers `count`."""
        blocks = {rows: self.append_basic_block() for rows in range(2, GROUP + 1, 2)}
        after = self.append_basic_block()
        switch = self.switch(self.lshr(self.add(count, count.type(1)), count.type(1)), blocks[GROUP])
        for rows, block in blocks.items():
            switch.add_case(count.type(rows // 2), block)
            self.position_at_end(block)
            yield rows
            self.branch(after)
        self.position_at_end(after)

    def columns(self, array: Any, step: int | None = None) -> AbstractContextManager[Any]:
        """A loop along a row or a table, a register at a time."""
        return self.loop(self.extract_value(array.shape, len(array.shape.type) - 1), step or WIDTH)

    @contextmanager
    def loop(self, length: Any, step: int) -> Iterator[Any]:
        """A loop that runs at least once. Unrolled, such a short one runs slower and takes longer to compile."""
        before = self.block
        body = self.append_basic_block()
        after = self.append_basic_block()
        self.branch(body)
        self.position_at_end(body)
        column = self.phi(length.type)
        column.add_incoming(column.type(0), before)
        yield column
        following = self.add(column, column.type(step))
        column.add_incoming(following, self.block)
        loop = self.cbranch(self.icmp_signed("<", following, length), body, after)
        # Loop metadata must begin with a reference to itself; the name only makes the node distinct.
        hints = self.module.add_metadata([self.module.get_unique_name("loop") + str(len(self.module.metadata))])
        hints.operands = (hints, self.module.add_metadata(["llvm.loop.unroll.disable"]))
        hints.__class__ = _SelfReferent
        loop.set_metadata("llvm.loop", hints)
        self.position_at_end(after)


class _SelfReferent(ir.MDValue):  # type: ignore[misc]
    __hash__ = object.__hash__


def constant(x: float, like: Any) -> Any:
    """x in every lane of a register like the given one."""
    return ir.Constant(like.type, [like.type.element(x)] * like.type.count)


def primitive(returns: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(emitter, *arguments)` callable from kernels. Integers arrive as intp and floats as float32.

    By default it returns a register like the one among its arguments.
    """

    def narrowed(kind: Any) -> Any:
        return types.intp if kind in types.integer_domain else types.float32 if kind in types.real_domain else kind

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True)
            ]
            return emit(Emitter(builder), *values)

        def declare(_: Any, *arguments: Any) -> Any:
            result = returns or next(kind for kind in arguments if isinstance(kind, Lanes))
            return result(types.StarArgTuple.from_types([narrowed(types.unliteral(a)) for a in arguments])), generate

        declare.__name__ = emit.__name__
        declare.__doc__ = emit.__doc__
        return intrinsic(declare)

    return decorate


def _define_operator(symbol: Any, instruction: str) -> None:
    """Let kernels write `symbol` between two registers, or between a register and a number, lane by lane."""

    def result_type(x: Any, y: Any) -> Any:
        return next((kind for kind in (x, y) if isinstance(kind, Lanes)), None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            value if isinstance(kind, Lanes) else context.cast(builder, value, kind, types.float32)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return getattr(builder, instruction)(*Emitter(builder).alike(*operands), flags=["contract"])

    type_callable(symbol)(lambda _: result_type)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(symbol, *kinds)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def padded(dim: int) -> int:
    """Rows are filled up with zeros to a whole number of registers."""
    return -(-dim // WIDTH) * WIDTH
