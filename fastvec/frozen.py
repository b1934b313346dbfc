"""Read-only arrays."""

from typing import Any

from numpy.typing import NDArray


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Forbid writing to an array, and return a view of it, whose shape can change without harm."""
    array.flags.writeable = False
    return array.view()
