"""How fast each row of skip-gram's or CBOW's table learns, as a multiple of the learning rate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..corpus.frequencies import rate_boosts
from ..settings import Word2VecSettings

MOST_BOOST = 4.0  # With more, a rare word's vector is little but its last few contexts.
# No boost lifts a rate above these. A noise word takes many terms in one step, and a plain CBOW context several whole
# gradients, so past them rare words overshoot. With positions, the contexts divide their gradient.
MOST_BOOSTED_RATE = {"skipgram": 0.12, "cbow": 0.05}


class Gains(NamedTuple):
    """For each word's two rows, and for the position weights. A gain of 0 freezes a row."""

    inputs: NDArray[np.float64]
    contexts: NDArray[np.float64] | float
    positions: float


def word_boosts(counts: NDArray[np.int64], settings: Word2VecSettings) -> NDArray[np.float64]:
    """Rare words learn faster."""
    room = MOST_BOOST if settings.has_positions else MOST_BOOSTED_RATE[settings.method] / settings.learning_rate
    return rate_boosts(counts, settings.subsample or 0, settings.rare_boost, min(max(room, 1), MOST_BOOST))
