"""A run that starts from earlier vectors, and the model that joins its tables with them."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..corpus.vocabulary import Vocabulary
from ..settings import DescentSettings, Word2VecSettings
from ..vectors import Epoch, Model, Vectors
from .finishing import Finish, combine
from .fresh_start import make_model
from .inheritance import continues
from .ngrams import Ngrams
from .rows import Rows, blocks
from .step import Gains, word_boosts
from .table import WordTable

_FINISHING_OPTIONS = ("combine", "subtract_mean", "whiten")


def _spare_direction(vectors: Rows) -> Rows:
    """What to add to frozen vectors while their context vectors are learned: the direction that they use least.

    Most pairs of words never meet, and a dot product can say so only if all inputs share a component. Frozen vectors
    whose mean was subtracted cannot grow one, so a new word would be spent on it and land far from all others.
    """
    sample = vectors[:: 1 + len(vectors) // 20_000].astype(np.float64)
    lacking = np.mean(sample**2) * sample.shape[1] - np.sum(sample.mean(axis=0) ** 2)
    direction = np.linalg.eigh(sample.T @ sample)[1][:, 0]
    # A longer shift is all that the context vectors would learn from, and makes their steps overshoot.
    return np.asarray(0.3 * direction * np.sqrt(max(lacking, 0)), np.float32)


class WarmStart:
    """The result keeps the earlier words in their rows, and adds the new text's words after them."""

    def __init__(
        self, earlier: Vectors, trained: Vocabulary, settings: DescentSettings, freeze: bool, new_word_gain: float
    ) -> None:
        self._freeze = freeze
        self._earlier, self._settings, known = earlier, settings, earlier.vocabulary
        self._model = model = earlier if continues(earlier, settings.method) else None
        self._inputs = earlier.matrix if model is None else model.input_vectors
        # A Huffman tree's nodes mean nothing in another text's tree.
        has_contexts = model is not None and getattr(settings, "loss", "negative") == "negative"
        self._contexts = np.broadcast_to(np.float32(0), self._inputs.shape)
        if model is not None and has_contexts:
            self._contexts = model.context_vectors
        ngrams_wanted = getattr(settings, "subwords", False)
        self._subwords = earlier.subwords if ngrams_wanted else None
        if self._subwords and model is None:
            self._subwords = replace(self._subwords, trained=None)
        self._shift = (
            _spare_direction(self._inputs) if freeze and not has_contexts and not ngrams_wanted else np.float32(0)
        )
        self._finish = self._earlier_finish()
        if freeze and not self._finish:
            raise ValueError(
                f"freeze keeps the known vectors as they are, so leave out {', '.join(_FINISHING_OPTIONS)}"
            )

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
        self._vocabulary, self.gains = Vocabulary(words, counts, recipe), None
        if isinstance(settings, Word2VecSettings):
            # A word is rare or not by all that it has been trained on, where that is known.
            uses, own = (trained.counts, slice(None)) if counts is None else (np.maximum(counts, 1), rows)
            assert uses is not None
            boosts = word_boosts(uses, settings)[own]
            inputs = boosts * np.where(self._is_known, not freeze, new_word_gain)
            contexts = inputs if has_contexts else boosts if settings.loss == "negative" else 1
            self.gains = Gains(inputs, contexts, not freeze)

    def _earlier_finish(self) -> Finish | None:
        """The very map that made the earlier vectors from their tables, unless the settings ask for another."""
        model, wanted = self._model, [getattr(self._settings, name) for name in _FINISHING_OPTIONS]
        if model is None:
            return Finish("input", np.zeros_like(self._inputs[:1])) if wanted == ["input", False, 0] else None
        if wanted != [model.settings.combine, model.settings.subtract_mean, model.settings.whiten or 0]:
            return None
        whitening, centred = model.extras.get("whitening"), model.matrix[:1]
        if whitening is not None:
            centred = np.linalg.solve(whitening, centred.T).T  # The matrix is symmetric.
        how = self._settings.combine
        return Finish(how, combine(self._inputs[:1], self._contexts[:1], how) - centred, whitening)

    def digest(self) -> int:
        digest = zlib.crc32(repr(self._earlier.words).encode())
        for block in blocks(self._inputs):
            digest = zlib.crc32(self._inputs[block].tobytes(), digest)
        return digest

    def load_into(self, table: WordTable, ngrams: Ngrams | None) -> None:
        rows = self._rows[self._is_known]
        table.inputs[self._is_known], table.contexts[self._is_known] = self._inputs[rows], self._contexts[rows]
        table.inputs += self._shift
        if self._model is not None and "positions" in self._model.extras:
            table.positions[:] = self._model.extras["positions"]
        if ngrams:
            ngrams.start(self._subwords, self._is_known, freeze=self._freeze)

    def _all_ngrams(self, ngrams: Ngrams) -> tuple[NDArray[np.int32], Rows]:
        earlier = self._subwords
        used = np.union1d(ngrams.used, earlier.used) if earlier else ngrams.used
        rows = np.empty((len(used), self._settings.dim), np.float32)
        if earlier:
            rows[used.searchsorted(earlier.used)] = earlier.matrix if earlier.trained is None else earlier.trained
        rows[used.searchsorted(ngrams.used)] = ngrams.vectors
        return used, rows

    def model(self, table: WordTable, ngrams: Ngrams | None, history: Sequence[Epoch], is_last: bool) -> Model:
        added = ((0, len(self._vocabulary) - len(self._earlier)), (0, 0))
        inputs, contexts = np.pad(self._inputs, added), np.pad(self._contexts, added)
        moved = ~self._is_known if self._freeze else slice(None)
        inputs[self._rows[moved]], contexts[self._rows] = table.inputs[moved] - self._shift, table.contexts
        finish = self._finish or Finish.fitted(inputs, contexts, self._vocabulary.counts, self._settings)
        matrix = finish.words(inputs, contexts)
        if self._finish:  # Not even rounding may change a word that took no part.
            unmoved = np.setdiff1d(np.arange(len(self._earlier)), self._rows[moved])
            matrix[unmoved] = self._earlier.matrix[unmoved]
        tables, buckets = (
            (matrix, inputs, contexts),
            (*self._all_ngrams(ngrams), contexts[: len(self._earlier)]) if ngrams else None,
        )
        return make_model(self._vocabulary, tables, finish, table.positions, buckets, self._settings, history)
