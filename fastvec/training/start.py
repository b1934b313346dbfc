"""Where a run starts, from nothing or from earlier vectors, and the model that its table then makes."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import Matrix, row_slices
from .._base.linalg import has_vector, principal_axes, unit
from ..corpus.selection import Selection
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..counts import Cooccurrence
from ..settings import DescentSettings
from ..vectors import Epoch, Model, Vectors
from ..vectors.model import extras_of
from ..vectors.prediction import LATEST_RUN, PairCounts
from ..vectors.subwords import NgramRule, Subwords
from .defaults import continues, document_type, keeps_postprocessing
from .neighbours import largest_pairs, smoothed
from .postprocessing import Postprocessing
from .subwords import Ngrams
from .table import VectorTable


def ngram_rule(settings: Any) -> NgramRule:
    return NgramRule(settings.min_ngram, settings.max_ngram, settings.buckets)


class Start:
    """A run from the trainer's own random table.

    Attributes:
        vocabulary: That of the model, in which the data's word k stands at rows[k].
        multipliers: What the rows of each region multiply the learning rate by, where that is not 1.
    """

    def __init__(self, data: Selection | Cooccurrence, settings: DescentSettings) -> None:
        self.settings = settings
        self.vocabulary = vocabulary_of(data)
        self.rows = np.arange(len(self.vocabulary))
        self.multipliers: dict[str, Any] = {}
        self._data = data
        self._has_tree = vars(settings).get("loss") == "hierarchical"  # The context rows are then the tree's nodes.
        self._had_vector = np.zeros(len(self.rows), bool)
        self._continued: Model | None = None
        self._postprocessing: Postprocessing | None = None  # One to keep, in place of a new fit.
        self._extras: dict[str, NDArray[Any]] = {}

    def count_pairs(self, words: Selection) -> None:
        """Have a model of baskets or sequences keep the counts that `predict` mixes in."""
        kind = document_type(self.vocabulary.recipe, vars(self.settings))
        if kind in ("baskets", "sequences"):
            earlier = None if self._continued is None else PairCounts.among(extras_of(self._continued))
            pairs = largest_pairs(words, self.settings.window, kind == "sequences", earlier, self.rows)
            self._extras |= pairs.as_extras()

    def digest(self, spell: Callable[[object], str] = ascii) -> int | None:
        """What a checkpoint knows this start by."""
        return None

    def load_into(self, table: VectorTable, ngrams: Ngrams | None) -> None:
        if ngrams:
            ngrams.start(None, self._had_vector, freeze=False)

    def model(
        self, table: VectorTable, ngrams: Ngrams | None, has_context: NDArray[np.bool_], history: Sequence[Epoch] = ()
    ) -> Model:
        """With no `history` it is a snapshot, which holds copies, since training goes on."""
        take = np.asarray if history else np.copy
        inputs, contexts = self._whole_tables(take(table["inputs"]), take(table["contexts"]))
        self._clear(inputs, contexts, self.rows[~has_context & ~self._had_vector], ngrams)
        counts = self.vocabulary.counts
        postprocessing = self._postprocessing or Postprocessing.fitted(inputs, contexts, counts, self.settings)
        matrix = self._final_vectors(postprocessing.words(inputs, contexts))
        subwords = None
        if ngrams:
            used, rows, known_contexts = self._all_ngrams(ngrams.used, take(ngrams.vectors), contexts)
            subwords = Subwords(ngram_rule(self.settings), used, postprocessing.ngrams(rows, known_contexts), rows)
        extras = {"positions": table["positions"].copy(), "whitening": postprocessing.whitening} | self._extras
        kept = {name: array for name, array in extras.items() if array is not None and array.size}
        return Model(self.vocabulary, matrix, inputs, contexts, self.settings, history, subwords=subwords, extras=kept)

    def _clear(self, inputs: Matrix, contexts: Matrix, rows: NDArray[np.int64], ngrams: Ngrams | None) -> None:
        """Treat these words as unseen ones, which have a vector only if they share an n-gram with another word."""
        inputs[rows] = 0
        if ngrams and len(rows):
            others = self.vocabulary.array.filter(has_vector(inputs))
            subwords = Subwords(ngram_rule(self.settings), ngrams.used, ngrams.vectors).knowing(others)
            inputs[rows] = subwords.compose(self.vocabulary.array.take(rows).to_pylist())
        if not self._has_tree:
            contexts[rows] = 0

    def _whole_tables(self, inputs: Matrix, contexts: Matrix) -> tuple[Matrix, Matrix]:
        """Those of the whole vocabulary, from those that were trained."""
        return inputs, contexts

    def _all_ngrams(self, used: NDArray[Any], rows: Matrix, contexts: Matrix) -> tuple[NDArray[Any], Matrix, Matrix]:
        """All the model's buckets and their rows, and the context vectors whose mean stands in for theirs."""
        return used, rows, contexts

    def _final_vectors(self, matrix: Matrix) -> Matrix:
        weight = vars(self.settings).get("neighbour_weight")
        return smoothed(matrix, self._data, weight) if weight and isinstance(self._data, Selection) else matrix


def _unused_direction(vectors: Matrix) -> Matrix:
    """What to add to frozen vectors while their context vectors are learned: the direction that they use least.

    Most pairs of words never meet, so most dot products must be negative, which needs a component that all inputs
    share. Frozen vectors whose mean was subtracted cannot grow one. New words' vectors would then grow it alone, and
    land far from all others.
    """
    sample = vectors[:: 1 + len(vectors) // 20_000].astype(np.float64)
    lacking = np.mean(sample**2) * sample.shape[1] - np.sum(sample.mean(axis=0) ** 2)
    direction = principal_axes(sample.T @ sample)[1][:, -1]
    # A longer shift is all that the context vectors would learn from, and makes their steps overshoot.
    return np.asarray(0.3 * direction * np.sqrt(max(lacking, 0)), np.float32)


def _joined(known: Vocabulary, trained: Vocabulary) -> tuple[Vocabulary, NDArray[np.int64]]:
    """The known words in their rows and then the new ones; and where each trained word stands among them."""
    rows = pc.index_in(trained.array, known.array).fill_null(-1).to_numpy().astype(np.int64)
    words = pa.concat_arrays([known.array, trained.array.filter(rows < 0)])
    counts = None
    rows[rows < 0] = np.arange(len(known), len(words))
    if known.counts is not None:
        counts = np.pad(known.counts, (0, len(words) - len(known)))
        counts[rows] += trained.counts
    return Vocabulary(words, counts, trained.recipe), rows


class WarmStart(Start):
    """Training sees only the new text's words. The result has the earlier ones too."""

    def __init__(
        self,
        data: Selection | Cooccurrence,
        settings: DescentSettings,
        init: Vectors,
        freeze: bool,
        new_word_multiplier: float,
    ) -> None:
        super().__init__(data, settings)
        self._init = init
        self._freeze = freeze
        self.vocabulary, self.rows = _joined(vocabulary_of(init), vocabulary_of(data))
        self._is_known = self.rows < len(init)
        self._moves = ~(self._is_known & bool(freeze))
        self._continued = model = init if continues(init, settings.method) else None
        self._inputs = init.matrix if model is None else model.input_vectors
        self._had_vector[self._is_known] = has_vector(self._inputs)[self.rows[self._is_known]]
        if keeps_postprocessing(init, settings):
            identity = Postprocessing("input", np.zeros_like(self._inputs[:1]))
            self._postprocessing = identity if model is None else Postprocessing.of(model)

        self.multipliers["inputs"] = np.where(self._is_known, not freeze, new_word_multiplier)
        self.multipliers["positions"] = not freeze
        # Context vectors that start from zero must learn, even those of frozen words. So must a Huffman tree's nodes,
        # which mean nothing in another text's tree.
        self._contexts = np.broadcast_to(np.float32(0), self._inputs.shape)
        if model is not None and not self._has_tree:
            self._contexts = model.context_vectors
            self.multipliers["contexts"] = self.multipliers["inputs"]
        if "loss" in vars(settings):  # The joined counts would give another tree and subsampling than this run's.
            self._extras[LATEST_RUN] = np.stack([self.rows, data.counts])
        has_ngrams = vars(settings).get("subwords")
        self._subwords = init.subwords if has_ngrams else None
        if self._subwords and model is not None and self._subwords.trained is not None:
            self._subwords = replace(self._subwords, matrix=self._subwords.trained)  # In the space of `_inputs`.
        needs_shift = freeze and "contexts" not in self.multipliers and not has_ngrams
        self._shift = _unused_direction(self._inputs) if needs_shift else np.float32(0)

    def digest(self, spell: Callable[[object], str] = ascii) -> int:
        digest = zlib.crc32(spell(self._init.words).encode())
        for block in row_slices(self._inputs):
            digest = zlib.crc32(self._inputs[block].tobytes(), digest)
        return digest

    def load_into(self, table: VectorTable, ngrams: Ngrams | None) -> None:
        rows = self.rows[self._is_known]
        inputs = table["inputs"]
        inputs[self._is_known] = self._inputs[rows]
        table["contexts"][self._is_known] = self._contexts[rows]
        inputs += self._shift
        if self._continued is not None and "positions" in extras_of(self._continued):
            table["positions"][:] = extras_of(self._continued)["positions"]
        if ngrams:
            ngrams.start(self._subwords, self._is_known, self._freeze)

    def _whole_tables(self, inputs: Matrix, contexts: Matrix) -> tuple[Matrix, Matrix]:
        added = (0, len(self.vocabulary) - len(self._init)), (0, 0)
        all_inputs = np.pad(self._inputs, added)
        all_inputs[self.rows[self._moves]] = inputs[self._moves] - self._shift
        all_contexts = np.pad(self._contexts, added)
        all_contexts[self.rows] = contexts
        return all_inputs, all_contexts

    def _all_ngrams(self, used: NDArray[Any], rows: Matrix, contexts: Matrix) -> tuple[NDArray[Any], Matrix, Matrix]:
        earlier = self._subwords
        all_used = np.union1d(used, earlier.used) if earlier else used
        all_rows = np.empty((len(all_used), rows.shape[1]), np.float32)
        if earlier:
            all_rows[all_used.searchsorted(earlier.used)] = earlier.matrix[:]
        all_rows[all_used.searchsorted(used)] = rows
        return all_used, all_rows, contexts[: len(self._init)]

    def _final_vectors(self, matrix: Matrix) -> Matrix:
        known = len(self._init)
        if vars(self.settings).get("neighbour_weight"):
            units = unit(matrix)
            matrix = units.copy()
            matrix[self.rows] = super()._final_vectors(units[self.rows])
            if self._postprocessing:  # New walks may show few of a known node's neighbours, so their part stays.
                units_before = unit(self._postprocessing.words(self._inputs, self._contexts))
                neighbours_part = self._init.matrix - units_before
                matrix[:known] = units[:known] + neighbours_part
        if self._postprocessing:  # Not even rounding may change a word that took no part.
            unmoved = np.setdiff1d(np.arange(known), self.rows[self._moves])
            matrix[unmoved] = self._init.matrix[unmoved]
        return matrix
