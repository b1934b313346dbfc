"""The scaffolding for writing vector primitives in LLVM's intermediate language."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

GROUP = 8  # Eight sums hide the latency of a multiply-add, and eight row addresses fit in registers.
# The same features that Numba compiles for and keys its cache by, so cached code always suits the rows' padding.
_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 16 if "+avx512f" in _FEATURES else 8

INT = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), GROUP)
INTS = ir.VectorType(INT, GROUP)
SLICE = ir.VectorType(ir.FloatType(), WIDTH)


class _Group(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("fastvec.Group")


@register_model(_Group)
class _GroupModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, group: _Group) -> None:
        super().__init__(manager, group, FLOATS)


group_type = _Group()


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

    def splat(self, x: Any, lanes: int = GROUP) -> Any:
        if isinstance(x.type, ir.VectorType):
            return x
        single = self.insert_element(ir.Constant(ir.VectorType(x.type, 1), ir.Undefined), x, INT(0))
        return self.shuffle(single, single, [0] * lanes)

    def fold(self, x: Any, lanes: int) -> Any:
        """Add the halves of x until `lanes` remain."""
        while (count := x.type.count) > lanes:
            x = self.fadd(self.shuffle(x, x, range(count // 2)), self.shuffle(x, x, range(count // 2, count)))
        return x

    def polynomial(self, x: Any, coefficients: Sequence[float]) -> Any:
        total = constant(coefficients[0])
        for coefficient in coefficients[1:]:
            total = self.llvm("fmuladd", total, x, constant(coefficient))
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

    def accumulate(self, total: Any, x: Any, y: Any) -> None:
        self.store(self.llvm("fmuladd", x, y, self.load(total)), total)

    def zeroed(self) -> Any:
        return cgutils.alloca_once_value(self.builder, ir.Constant(SLICE, None))

    def rows(self, table: Any, ids: Any, first: Any) -> list[Any]:
        """The addresses of table[ids[first]], ..., table[ids[first + GROUP - 1]]."""
        width = self.extract_value(table.shape, 1)
        numbers = [self.read(ids, self.add(first, first.type(k)), INT) for k in range(GROUP)]
        return [self.gep(table.data, [self.mul(self.zext(number, width.type), width)]) for number in numbers]

    def factors(self, array: Any, first: Any) -> list[Any]:
        """Each of array[first : first + GROUP], spread over a register."""
        return [
            self.splat(self.read(array, self.add(first, first.type(k)), ir.FloatType()), WIDTH) for k in range(GROUP)
        ]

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

    @contextmanager
    def columns(self, row: Any, step: int | None = None) -> Iterator[Any]:
        """A loop over a row, tested at the bottom because no row is empty. Unrolled, it runs slower."""
        length = row.nitems
        before, body, after = self.block, self.append_basic_block(), self.append_basic_block()
        self.branch(body)
        self.position_at_end(body)
        column = self.phi(length.type)
        column.add_incoming(column.type(0), before)
        yield column
        following = self.add(column, column.type(step or WIDTH))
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


def constant(x: float) -> Any:
    return ir.Constant(FLOATS, [ir.FloatType()(x)] * GROUP)


def primitive(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(emitter, *arguments)` callable from kernels. Integers arrive as intp and floats as float32."""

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
            return returns(types.StarArgTuple.from_types([narrowed(types.unliteral(a)) for a in arguments])), generate

        declare.__name__, declare.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(declare)

    return decorate
