"""NumPy's own file of one array."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import InputError, InputTypeError
from ..content import Content


def array_in(content: Content) -> NDArray[Any]:
    """A plain file is mapped, so it need not fit in memory."""
    file = content.file
    if file is None:
        raise InputTypeError(f"{content.name} was opened as text, and NumPy's files are binary; pass its path")
    is_plain = isinstance(getattr(file.stream, "raw", None), io.FileIO) and file.stream.seekable()
    source: Any = file.stream.name if is_plain else io.BytesIO(b"".join(file.blocks()))
    try:
        array = np.load(source, mmap_mode="r" if is_plain else None, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{file.name} is damaged, or is no array of ids; save it again ({error})") from None
    if not isinstance(array, np.ndarray) or array.ndim not in (1, 2):
        raise InputError(f"{file.name} must hold one array of ids: flat, or with a row for each document")
    return array
