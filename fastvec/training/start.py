"""Where a run starts, from nothing or from earlier vectors, and the model that its table then makes."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import Matrix, row_slices
from .._base.linalg import has_vector, principal_axes, unit
from ..corpus.selection import Selection
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..settings import DescentSettings
from ..vectors import Epoch, Model
from ..vectors.model import extras_of
from ..vectors.prediction import LATEST_RUN, PairCounts
from ..vectors.subwords import NgramRule, Subwords
from .controls import Controls
from .defaults import continues, keeps_postprocessing
from .neighbours import largest_pairs
from .postprocessing import Postprocessing
from .subwords import Ngrams
from .table import VectorTable

Mask: TypeAlias = NDArray[np.bool_]


def ngram_rule(settings: Any) -> NgramRule:
    return NgramRule(settings.min_ngram, settings.max_ngram, settings.buckets)


class Start:
    """A run from the trainer's own random table.

    Attributes:
        counts: How often each word of the result has been trained on, this run included, as far as that is known.
        rows: Where this run's words stand among `counts`.
        smooth: Makes this run's words' final vectors from those that the tables give, if they differ.
        multipliers: What the rows of each region multiply the learning rate by, where that is not 1.
    """

    def __init__(self, vocabulary: Vocabulary, settings: DescentSettings, threads: int = 1) -> None:
        assert vocabulary.counts is not None
        self._vocabulary = vocabulary
        self._settings = settings
        self.counts = vocabulary.counts
        self._extras: dict[str, NDArray[Any]] = {}
        self.rows: slice | NDArray[np.int64] = slice(None)
        self.multipliers: dict[str, Any] = {}
        self.smooth: Callable[[Matrix], Matrix] | None = None
        self._threads = threads
        self._rows = np.arange(len(vocabulary))  # Among the words of the result.
        self._continued: Model | None = None

    def count_pairs(self, words: Selection, is_ordered: bool) -> None:
        """Have the model keep the counts that `predict` mixes in."""
        earlier = None if self._continued is None else PairCounts.among(extras_of(self._continued))
        pairs = largest_pairs(words, self._settings.window, is_ordered, earlier, self._rows, self._threads)
        self._extras |= pairs.as_extras()

    def digest(self, spell: Callable[[object], str] = ascii) -> int | None:
        """What a checkpoint knows this start by."""
        return None

    def load_into(self, table: VectorTable, ngrams: Ngrams | None) -> None:
        if ngrams:
            ngrams.start(None, np.zeros(len(self._vocabulary), bool), freeze=False)

    def model(
        self, table: VectorTable, ngrams: Ngrams | None, has_context: Mask, history: Sequence[Epoch], is_last: bool
    ) -> Model:
        """Unless it `is_last`, the model holds copies, since training goes on."""
        inputs, contexts = (table[name] if is_last else table[name].copy() for name in ("inputs", "contexts"))
        self._clear(inputs, contexts, np.flatnonzero(~has_context), ngrams)
        postprocessing = Postprocessing.fitted(inputs, contexts, self._vocabulary.counts, self._settings, self._threads)
        matrix = postprocessing.words(inputs, contexts, self._threads)
        matrix = self.smooth(matrix) if self.smooth else matrix
        subwords = None
        if ngrams:
            rows = ngrams.vectors if is_last else ngrams.vectors.copy()
            final = postprocessing.ngrams(rows, contexts, self._threads)
            subwords = Subwords(ngram_rule(self._settings), ngrams.used, final, rows)
        return self._model((matrix, inputs, contexts), subwords, table, postprocessing, history)

    def _clear(self, inputs: Matrix, contexts: Matrix, rows: NDArray[np.int64], ngrams: Ngrams | None) -> None:
        """Treat these words as unseen ones, which have a vector only if they share an n-gram with another word."""
        inputs[rows] = 0
        if ngrams and len(rows):
            others = self._vocabulary.array.filter(has_vector(inputs))
            subwords = Subwords(ngram_rule(self._settings), ngrams.used, ngrams.vectors).knowing(others)
            inputs[rows] = subwords.compose(self._vocabulary.array.take(rows).to_pylist())
        if vars(self._settings).get("loss") != "hierarchical":  # Otherwise those rows are the tree's nodes.
            contexts[rows] = 0

    def _model(
        self,
        tables: tuple[Matrix, Matrix, Matrix],
        subwords: Subwords | None,
        table: VectorTable,
        postprocessing: Postprocessing,
        history: Sequence[Epoch],
    ) -> Model:
        extras = {"positions": table["positions"].copy(), "whitening": postprocessing.whitening} | self._extras
        needed_to_go_on = {name: array for name, array in extras.items() if array is not None and array.size}
        return Model(self._vocabulary, *tables, self._settings, history, subwords=subwords, extras=needed_to_go_on)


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

    def __init__(self, trained: Vocabulary, settings: DescentSettings, threads: int, controls: Controls) -> None:
        assert controls.init is not None
        super().__init__(trained, settings, threads)
        self._earlier = earlier = controls.init
        self._freeze = freeze = controls.freeze
        self._vocabulary, self._rows = _joined(vocabulary_of(earlier), trained)
        if self._vocabulary.counts is not None:
            self.counts = np.maximum(self._vocabulary.counts, 1)
            self.rows = self._rows
        self._is_known = self._rows < len(earlier)
        self._continued = model = earlier if continues(earlier, settings.method) else None
        self._inputs = earlier.matrix if model is None else model.input_vectors
        self._postprocessing = None
        if keeps_postprocessing(earlier, settings):
            self._postprocessing = (
                Postprocessing("input", np.zeros_like(self._inputs[:1])) if model is None else Postprocessing.of(model)
            )

        self.multipliers["inputs"] = np.where(self._is_known, not freeze, controls.new_word_multiplier)
        self.multipliers["positions"] = not freeze
        # Context vectors that start from zero must learn, even those of frozen words. So must a Huffman tree's nodes,
        # which mean nothing in another text's tree.
        self._contexts = np.broadcast_to(np.float32(0), self._inputs.shape)
        if model is not None and vars(settings).get("loss") != "hierarchical":
            self._contexts = model.context_vectors
            self.multipliers["contexts"] = self.multipliers["inputs"]
        if "loss" in vars(settings):  # The joined counts would give another tree and subsampling than this run's.
            self._extras[LATEST_RUN] = np.stack([self._rows, np.asarray(trained.counts)])
        has_ngrams = vars(settings).get("subwords")
        self._subwords = earlier.subwords if has_ngrams else None
        if self._subwords and model is None:  # The n-grams must be in the same space as `_inputs`: the final one.
            self._subwords = replace(self._subwords, trained=None)
        needs_shift = freeze and "contexts" not in self.multipliers and not has_ngrams
        self._shift = _unused_direction(self._inputs) if needs_shift else np.float32(0)

    def digest(self, spell: Callable[[object], str] = ascii) -> int:
        digest = zlib.crc32(spell(self._earlier.words).encode())
        for block in row_slices(self._inputs):
            digest = zlib.crc32(self._inputs[block].tobytes(), digest)
        return digest

    def load_into(self, table: VectorTable, ngrams: Ngrams | None) -> None:
        rows = self._rows[self._is_known]
        inputs = table["inputs"]
        inputs[self._is_known] = self._inputs[rows]
        table["contexts"][self._is_known] = self._contexts[rows]
        inputs += self._shift
        if self._continued is not None and "positions" in extras_of(self._continued):
            table["positions"][:] = extras_of(self._continued)["positions"]
        if ngrams:
            ngrams.start(self._subwords, self._is_known, freeze=self._freeze)

    def _all_ngrams(self, ngrams: Ngrams, postprocessing: Postprocessing, contexts: Matrix) -> Subwords:
        earlier = self._subwords
        used = np.union1d(ngrams.used, earlier.used) if earlier else ngrams.used
        rows = np.empty((len(used), self._settings.dim), np.float32)
        if earlier:
            rows[used.searchsorted(earlier.used)] = (earlier.matrix if earlier.trained is None else earlier.trained)[:]
        rows[used.searchsorted(ngrams.used)] = ngrams.vectors
        return Subwords(ngram_rule(self._settings), used, postprocessing.ngrams(rows, contexts, self._threads), rows)

    def model(
        self, table: VectorTable, ngrams: Ngrams | None, has_context: Mask, history: Sequence[Epoch], is_last: bool
    ) -> Model:
        added = ((0, len(self._vocabulary) - len(self._earlier)), (0, 0))
        inputs = np.pad(self._inputs, added)
        contexts = np.pad(self._contexts, added)
        has_nothing = ~has_context & ~has_vector(inputs)[self._rows]
        moved = ~self._is_known if self._freeze else slice(None)
        inputs[self._rows[moved]] = table["inputs"][moved] - self._shift
        contexts[self._rows] = table["contexts"]
        self._clear(inputs, contexts, self._rows[has_nothing], ngrams)
        postprocessing = self._postprocessing or Postprocessing.fitted(
            inputs, contexts, self._vocabulary.counts, self._settings, self._threads
        )
        matrix = postprocessing.words(inputs, contexts, self._threads)
        if self.smooth:
            matrix = unit(matrix)
            smoothed = self.smooth(matrix[self._rows])
            renewed = ~self._is_known if self._postprocessing else slice(None)
            if self._postprocessing:  # New walks may show few of a known node's neighbours, so that part stays.
                before = unit(postprocessing.words(self._inputs, self._contexts, self._threads))
                matrix[: len(before)] += self._earlier.matrix - before
            matrix[self._rows[renewed]] = smoothed[renewed]
        if self._postprocessing:  # Not even rounding may change a word that took no part.
            unmoved = np.setdiff1d(np.arange(len(self._earlier)), self._rows[moved])
            matrix[unmoved] = self._earlier.matrix[unmoved]
        subwords = self._all_ngrams(ngrams, postprocessing, contexts[: len(self._earlier)]) if ngrams else None
        return self._model((matrix, inputs, contexts), subwords, table, postprocessing, history)
