"""One of fastText's models in memory, which answers and is quantised as in fastText."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Matrix, slices, spans
from ..._base.linalg import norms, unit
from ..._base.locks import cached_property
from ..._base.machine import require_memory
from ..._base.threads import ordered_map
from ...corpus.frequencies import huffman_joins
from ...kernels import fasttext
from ...kernels.fasttext import Dictionary, Output
from ...kernels.features import Bags
from ...kernels.jit import bound
from ...kernels.llvm import padded
from ...text import files
from ...text.documents import MARK
from ..pooling import hidden_vectors
from ..product_quantisation import Quantised, quantise
from . import file
from .file import HIERARCHICAL, Header

LINE_END = b"</s>"
TOKEN = re.compile(rb"[^\0\s]+")
# What is handled at a time.
_PART_BYTES = 1 << 17
_PART_LINES = 512


class Lines(NamedTuple):
    """Line k is text[spans[k, 0] : spans[k, 1]]."""

    text: NDArray[np.uint8]
    spans: NDArray[np.int64]

    @classmethod
    def of(cls, lines: Sequence[bytes]) -> Self:
        ends = [0, *accumulate(map(len, lines))]
        return cls(np.frombuffer(b"".join(lines), np.uint8), np.array([ends[:-1], ends[1:]], np.int64).T.copy())

    def parts(self) -> list["Lines"]:
        if len(self.spans) < 2:
            return [self] * len(self.spans)
        sizes = np.maximum(self.spans[:, 1] - self.spans[:, 0], _PART_BYTES // _PART_LINES)
        return [Lines(self.text, self.spans[slice(*span)]) for span in spans(sizes, _PART_BYTES)]


class Predictions(NamedTuple):
    """Line t gets the first sizes[t] of labels[t] and of probabilities[t]. It has the labels `given` itself."""

    sizes: NDArray[np.int64]
    labels: NDArray[np.int32]
    probabilities: Matrix
    given: Bags
    has_known_rows: NDArray[np.bool_]


def joins_of(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """fastText's Huffman tree. It takes the counts to be in falling order."""
    return huffman_joins(counts, np.arange(len(counts))[::-1], leaves_win_ties=False)


def places_in(header: Header) -> NDArray[np.int32]:
    """Each bucket's row in the file's input matrix, or -1 if it was pruned."""
    require_memory(4 * header.settings.bucket, f"{header.settings.bucket:,} buckets", "use fewer")
    if header.kept is None:
        return np.arange(header.n_words, header.input_rows, dtype=np.int32)
    places = np.full(header.settings.bucket, -1, np.int32)
    places[header.kept[:, 0]] = header.n_words + header.kept[:, 1]
    return places


@dataclass(frozen=True, eq=False)
class FastTextModel:
    """`rows` has the words' rows first, and bucket b has rows[places[b]]. Rows may be padded with zeros.

    Buckets that training never met share one row of zeros, so a model need not hold the two million that its file does.
    If its file's output matrix is quantised, it has those `output_codes` too.
    """

    header: Header
    rows: Matrix | Quantised
    places: NDArray[np.int32]
    output: Matrix
    output_codes: Quantised | None = None
    prefix: bytes = MARK.encode()

    @classmethod
    def read(cls, reader: file.ModelReader) -> Self:
        header = reader.header
        inputs = reader.matrix(header.input_rows, "input matrix")
        output = reader.matrix(header.output_rows, "output matrix")
        reader.finish()
        reader.check_buckets(reader.position)
        if not isinstance(output, Quantised):
            return cls(header, inputs, places_in(header), output)
        require_memory(4 * math.prod(output.shape), reader.name, "use a smaller model")
        return cls(header, inputs, places_in(header), output[:], output)

    @classmethod
    def open(cls, path: Path) -> Self:
        size = files.plain_size(path)
        (model,) = (cls.read(file.ModelReader(each.name, each.blocks(), size)) for each in file.unpack_one(path))
        return model

    def input_rows(self, rows: Any) -> Matrix:
        """Some rows of the file's input matrix."""
        return np.asarray(self.rows[self.own_rows[rows]][..., : self.header.settings.dim])

    @cached_property
    def own_rows(self) -> NDArray[np.int32]:
        """Where each row of the file's input matrix stands in `rows`."""
        rows = np.arange(self.header.input_rows, dtype=np.int32)
        in_file = places_in(self.header)
        rows[in_file[in_file >= 0]] = self.places[in_file >= 0]
        return rows

    def blocks(self) -> Iterator[bytes]:
        """Its file, piece by piece."""
        inputs = self.rows if isinstance(self.rows, Quantised) else map(self.input_rows, slices(self.header.input_rows))
        return file.blocks(self.header, inputs, self.output_codes or [self.output])

    @property
    def is_quantised(self) -> bool:
        return isinstance(self.rows, Quantised)

    @property
    def labels(self) -> list[bytes]:
        return self.header.entries[self.header.n_words :]

    @cached_property
    def dictionary(self) -> Dictionary:
        settings = self.header.settings
        (spelled, spans) = Lines.of([*self.header.entries, LINE_END, self.prefix])
        slots = np.full(2 << len(spans).bit_length(), -1, np.int32)
        sizes = self.header.n_words, settings.minn, settings.maxn, settings.wordNgrams
        dictionary = Dictionary(spelled, np.append(0, spans[:, 1]), slots, self.places, *sizes)
        fasttext.fill_slots(dictionary)
        return dictionary

    @cached_property
    def _output(self) -> Output:
        rows = np.pad(self.output, ((0, 0), (0, padded(self.rows.shape[1]) - self.output.shape[1])))
        loss = self.header.settings.loss
        counts = self.header.counts[self.header.n_words :] if loss == HIERARCHICAL else np.ones(1, int)
        return Output(rows, joins_of(counts), loss)

    def bags(self, lines: Lines) -> tuple[Bags, Bags]:
        """The lines' rows, and their labels."""
        return fasttext.line_bags(self.dictionary, lines.text, lines.spans, True)

    def word_bags(self, words: Sequence[bytes]) -> Bags:
        return fasttext.word_bags(self.dictionary, *Lines.of(words))

    def shares_of_words(self, line: bytes) -> tuple[list[bytes], Bags]:
        """A line's distinct words, each with its share of the line's bag. N-grams of words belong to no one."""
        counts = Counter(sorted(token for token in TOKEN.findall(line) if not token.startswith(self.prefix)))
        rows, _, ends = self.word_bags(list(counts))
        size = self.bags(Lines.of([line]))[0].ends[-1]
        shares = np.repeat(list(counts.values()), np.diff(ends)) / max(size, 1)
        return list(counts), Bags(rows, shares.astype(np.float32), ends)

    def hidden(self, bags: Bags) -> Matrix:
        """Each bag's mean row, padded. The last number is above 0 unless the bag is empty."""
        return hidden_vectors(self.rows, bags, padded(self.rows.shape[1]))

    def word_vectors(self, words: Sequence[bytes]) -> Matrix:
        return self.hidden(self.word_bags(words))[:, : self.header.settings.dim].copy()

    def all_word_vectors(self) -> Iterator[tuple[list[bytes], Matrix]]:
        for block in slices(self.header.n_words):
            words = self.header.entries[block]
            yield words, self.word_vectors(words)

    @cached_property
    def unit_vectors(self) -> Matrix:
        matrix = np.empty((self.header.n_words, self.header.settings.dim), np.float32)
        for rows, (_, vectors) in zip(slices(len(matrix)), self.all_word_vectors(), strict=True):
            matrix[rows] = unit(vectors)
        return matrix

    def _for_one_item(self, kernel: Any, *arguments: Any) -> Callable[..., Any]:
        """A kernel that has been given this model, and takes further arguments of the same types as these."""
        rows = (None, self.rows.for_kernels) if isinstance(self.rows, Quantised) else (self.rows, None)
        model = self.dictionary, fasttext.InputMatrix(*rows), self._output, self.header.settings.dim
        return bound(kernel, model, arguments)

    @cached_property
    def word_vector(self) -> Callable[[bytes], Matrix]:
        return self._for_one_item(fasttext.word_vector, b"")

    @cached_property
    def sentence_vector(self) -> Callable[[bytes, bool], Matrix]:
        """Given a line, and whether this is a classifier."""
        return self._for_one_item(fasttext.sentence_vector, b"", True)

    @cached_property
    def predict_line(self) -> Callable[[bytes, bool, int, float], tuple[NDArray[np.int32], Matrix]]:
        """Given a line, whether it ends in "</s>", k and a threshold, the likeliest labels and their probabilities."""
        return self._for_one_item(fasttext.predict_line, b"", True, 1, 0.0)

    def predict(self, lines: Lines, k: int, threshold: float) -> Iterator[Predictions]:
        """For each part of the lines in turn, on all threads. A `k` of -1 stands for every label."""

        def predict_part(part: Lines) -> Predictions:
            bags, given = self.bags(part)
            found = fasttext.likeliest(self._output, self.hidden(bags), min(k, len(self.output)), float(threshold))
            return Predictions(*found, given, np.diff(bags.ends) > 0)

        return ordered_map(predict_part, lines.parts())

    def probabilities(self, hidden: Matrix, exact: bool) -> NDArray[np.float64]:
        """As fastText reports them, or if `exact` without its smoothing and its table of sigmoids."""
        dim = hidden.shape[1]
        hidden = np.pad(hidden, ((0, 0), (0, padded(dim) - dim)))
        probabilities = np.empty((len(hidden), len(self.output)))
        fasttext.probabilities(self._output, hidden, exact, np.empty(2 * len(self.output)), probabilities)
        return probabilities


# Compression: keep the longest rows, and store each few numbers of a row as one byte


def pruned(model: FastTextModel, cutoff: int) -> FastTextModel:
    """With only that many rows: the longest, and that of "</s>"."""
    header = model.header
    lengths = norms(model.rows[:])[model.own_rows]
    if LINE_END in header.entries[: header.n_words]:
        lengths[header.entries.index(LINE_END)] = np.inf
    rows = np.sort(np.argpartition(-lengths, cutoff)[:cutoff])
    words = rows[rows < header.n_words]
    buckets = rows[rows >= header.n_words] - header.n_words
    kept = np.column_stack([buckets, np.arange(len(buckets))]).astype(np.int32)
    header = header.with_words(words)._replace(kept=kept)
    return replace(model, header=header, rows=model.input_rows(rows), places=places_in(header))


def quantised(model: FastTextModel, width: int, has_norms: bool, with_output: bool, threads: int) -> FastTextModel:
    rows = model.rows[:][:, : model.header.settings.dim]
    inputs = quantise(rows, model.own_rows, width, has_norms, threads)
    output = quantise(model.output, slice(None), 2, has_norms, threads) if with_output else None
    decoded_output = output[:] if output else model.output
    return replace(model, rows=inputs, places=places_in(model.header), output=decoded_output, output_codes=output)
