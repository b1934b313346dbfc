"""What one option allows."""

import math
from dataclasses import dataclass, fields
from typing import Any, get_args

import numpy as np

from .._base.checks import one_of, real_number, whole_number


@dataclass(frozen=True)
class Option:
    kind: type
    help: str
    lowest: Any = -math.inf
    highest: float = math.inf
    choices: tuple[str, ...] = ()
    positive: bool = False

    def check(self, name: str, value: Any) -> Any:
        if self.kind is bool:
            if not isinstance(value, bool | np.bool_):
                raise TypeError(f"{name} must be True or False, not {value!r}")
            return bool(value)
        if self.choices:
            return one_of(name, value, self.choices)
        number = (whole_number if self.kind is int else real_number)(name, value, self.lowest, self.highest)
        if self.positive and number <= 0:
            raise ValueError(f"{name} must be above 0, not {value}")
        return number


def options_of(kind: type) -> dict[str, Option]:
    return {field.name: get_args(field.type)[1] for field in fields(kind)}
