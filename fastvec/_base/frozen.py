"""Read-only arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Forbid writing to an array, and return a view of it, whose shape can change without harm."""
    array.flags.writeable = False
    if isinstance(array.base, np.ndarray):  # A view of a writable array could be made writable again.
        array.base.flags.writeable = False
    return array.view()
