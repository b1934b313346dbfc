"""Starting from earlier vectors: `init=`."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.vocabulary import Vocabulary
from ..settings import DescentSettings
from ..vectors import Model, Vectors
from .weights import Rows, blocks, combine, final_vectors


class WarmStart:
    """The result keeps the earlier words in their rows, and adds the new text's words after them."""

    def __init__(self, earlier: Vectors, trained: Vocabulary, settings: DescentSettings) -> None:
        self._earlier, self._settings = earlier, settings
        known = earlier.vocabulary
        if known.array.type != trained.array.type:
            raise TypeError(
                f"init has keys like {known.words[0]!r}, but the corpus has tokens like {trained.words[0]!r}"
            )
        self._continues = isinstance(earlier, Model) and earlier.settings.method == settings.method
        if isinstance(earlier, Model) and self._continues:
            self._inputs, self._contexts = earlier.input_vectors, earlier.context_vectors
        else:
            self._inputs, self._contexts = earlier.matrix, np.broadcast_to(np.float32(0), earlier.matrix.shape)
        rows = pc.index_in(trained.array, known.array).fill_null(-1).to_numpy().astype(np.int64)
        self._is_known = rows >= 0
        words = pa.concat_arrays([known.array, trained.array.filter(~self._is_known)])
        rows[~self._is_known] = np.arange(len(known), len(words))
        self._rows, counts = rows, None  # Where each trained word goes in the result.
        if known.counts is not None:
            counts = np.pad(known.counts, (0, len(words) - len(known)))
            counts[rows] += trained.counts
        recipe = trained.recipe
        if known.recipe and recipe and recipe.tokenizer == known.recipe.tokens:
            recipe = known.recipe
        self.vocabulary = Vocabulary(words, counts, recipe)

    def digest(self) -> int:
        digest = zlib.crc32(repr(self._earlier.words).encode())
        for block in blocks(self._inputs):
            digest = zlib.crc32(self._inputs[block].tobytes(), digest)
        return digest

    def load_into(self, table: Rows) -> None:
        words = np.flatnonzero(self._is_known)
        table[2 * words], table[2 * words + 1] = self._inputs[self._rows[words]], self._contexts[self._rows[words]]

    def result(self, table: Rows) -> tuple[Rows, Rows, Rows]:
        """The final, input and context vectors of all words."""
        earlier, settings = self._earlier, self._settings
        added = ((0, len(self.vocabulary) - len(earlier)), (0, 0))
        inputs, contexts = np.pad(self._inputs, added), np.pad(self._contexts, added)
        inputs[self._rows], contexts[self._rows] = table[::2], table[1::2]
        same_recipe = (
            isinstance(earlier, Model)
            and self._continues
            and (
                (earlier.settings.combine, earlier.settings.subtract_mean) == (settings.combine, settings.subtract_mean)
            )
        )
        matrix = final_vectors(inputs, contexts, settings.combine, settings.subtract_mean and not same_recipe)
        if same_recipe:
            # Subtract the earlier mean, not a new one, so that untouched words keep their vectors exactly.
            matrix -= combine(self._inputs[:1], self._contexts[:1], settings.combine) - earlier.matrix[:1]
            untouched = np.setdiff1d(np.arange(len(earlier)), self._rows)
            matrix[untouched] = earlier.matrix[untouched]
        return matrix, inputs, contexts
