"""Read-only arrays and attributes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Forbid writing to an array, and return a view of it, whose shape can change without harm."""
    array.flags.writeable = False
    if isinstance(array.base, np.ndarray):  # A view of a writable array could be made writable again.
        array.base.flags.writeable = False
    return array.view()


class SetOnce:
    """Its public attributes cannot be replaced, because kernels trust that they agree with each other."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and not name.startswith("_"):
            raise AttributeError(f"{type(self).__name__}.{name} cannot be changed")
        super().__setattr__(name, value)
