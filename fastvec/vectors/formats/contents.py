"""What a vector file holds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...corpus.vocabulary import Vocabulary

MAX_FILE_DIM = 1 << 16


class Contents(NamedTuple):
    """Only Parquet keeps the last two: a model's header, and its raw tables by column name."""

    vocabulary: Vocabulary
    matrix: NDArray[np.float32]
    training: dict[str, Any] | None = None
    tables: dict[str, NDArray[np.float32]] | None = None
