"""The columns and arrays of vectors, a classifier or an index, checked against each other before they are used."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..._base import store
from ..._base.pages import Deflated
from ..._base.schema import FINITE, Checker, Interval, Rule, Shape, is_ascending
from ..rounded import Int8Matrix
from . import compact

# An array whose size nothing else bounds may inflate to this size, or else to this multiple of what the file stores.
# Such arrays hold distinct words or hashes, which deflate far less.
_SMALL_BYTES, _MOST_INFLATION = 1 << 25, 32


class Parts(Checker):
    """A reader first says what it expects of each part, and then takes the `checked` contents.

    So shapes are compared before anything is inflated. Names are those of `compact.parts_of`.
    """

    def __init__(self, contents: store.Contents, source: object) -> None:
        super().__init__(source)
        self.header = contents.header
        self.found = compact.parts_of(contents)
        self._kind = contents.kind
        self._rules: dict[str, Rule | None] = {}

    def expect_column(self, name: str, *types: Any, length: int | None = None) -> Any:
        self._rules[name] = None
        return self.column(name, self.found.get(name), types, length)

    def expect(self, name: str, dtype: DTypeLike, shape: Shape, rule: Rule | None = None) -> tuple[int, ...]:
        self._rules[name] = rule
        return self.shape(name, self.found.get(name), dtype, shape)

    def expect_unbounded(self, name: str, dtype: DTypeLike, shape: Shape, rule: Rule | None = None) -> tuple[int, ...]:
        """An array whose size no other part bounds."""
        if isinstance(array := self.found.get(name), Deflated):
            is_backed = array.nbytes <= max(_SMALL_BYTES, _MOST_INFLATION * len(array.stream))
            self.require(is_backed, f"{name!r} claims {array.nbytes:,} bytes, and has {len(array.stream):,}")
        return self.expect(name, dtype, shape, rule)

    def expect_matrix(self, name: str, rows: int | None, dim: int | None, rule: Rule = FINITE) -> tuple[int, ...]:
        """One of float32, or a rounded one."""
        if isinstance(matrix := self.found.get(name), Int8Matrix):
            self._rules[name] = None
            shape = self.shape(name, matrix.codes, np.int8, (rows, dim))
        else:
            shape = self.expect(name, np.float32, (rows, dim), rule)
        self.require(shape[1], f"{name!r} has no columns")
        return shape

    def read(self, name: str) -> Any:
        """An expected part, now. It is for those whose values give the shapes of others."""
        part = self.found[name]
        if isinstance(part, Int8Matrix):
            scales = self.values(f"{name}.steps", part.scales, Interval(0))[:]
            part = Int8Matrix(self.values(f"{name}.codes", part.codes, None), scales)
        else:
            part = self.values(name, part, self._rules[name])
        self.found[name] = part
        self._rules[name] = None
        return part

    def read_offsets(self, name: str, count: int) -> Any:
        """Where each of `count` runs starts, and where the last ends."""
        self.expect(name, np.int64, (count + 1,))
        offsets = self.read(name)[:]
        self.require(offsets[0] == 0 and is_ascending(offsets), f"{name!r} is out of order")
        return offsets

    def checked(self) -> store.Contents:
        """The contents, with only the parts that were expected."""
        return compact.of_parts(self._kind, self.header, {name: self.read(name) for name in list(self._rules)})
