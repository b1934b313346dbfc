"""fastText's `util` module. The name is its own."""

from typing import Any, NoReturn

import numpy as np

from .._base.checks import whole_number
from .FastText import _FastText

_MOST_SAMPLED = 100_000


def reduce_model(ft_model: _FastText, target_dim: int) -> _FastText:
    """Project both matrices, in place, on the principal directions of the first input rows."""
    inputs, dim = ft_model.get_input_matrix(), whole_number("target_dim", target_dim, 1, ft_model.get_dimension())
    _, rising = np.linalg.eigh(np.atleast_2d(np.cov(inputs[:_MOST_SAMPLED], rowvar=False)))
    directions = rising[:, ::-1][:, :dim].astype(np.float32)
    ft_model.set_matrices(inputs @ directions, ft_model.get_output_matrix() @ directions)
    return ft_model


def download_model(lang_id: str, *_: Any, **__: Any) -> NoReturn:
    raise ValueError(
        f"download_model is not supported; fetch cc.{lang_id}.300.bin.gz yourself, and load_model opens it"
    )
