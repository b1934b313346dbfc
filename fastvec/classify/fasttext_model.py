"""One of fastText's models in memory, which answers as fastText does."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.locks import cached_property
from .._base.machine import require_memory
from .._base.schema import FINITE, Interval
from ..corpus.bands import spans
from ..corpus.huffman import huffman_joins
from ..kernels import fasttext
from ..kernels.fasttext import Dictionary, Output
from ..kernels.features import Bags
from ..kernels.pooling import NO_SCALES, add_weighted
from ..text import files
from ..text.batches import Batch, holds_texts, listed
from ..text.columns import bytes_of
from ..text.documents import MARK
from ..text.recipe import Recipe
from ..text.tokenizer import WHITESPACE
from ..training.table import Matrix, padded
from ..vectors.formats import fasttext_file
from ..vectors.formats.fasttext_file import HIERARCHICAL, MAGIC, SOFTMAX, Head, Quantised, StoredMatrix
from ..vectors.formats.parts import Parts
from ..vectors.rounded import Rounded
from ..vectors.subwords import MAX_DENSE_BUCKETS, row_blocks
from .head import Numbers

LINE_END = b"</s>"
TOKEN = re.compile(rb"[^\0\s]+")
_PART_BYTES, _PART_LINES = 1 << 17, 512  # What is handled at a time.
_MOST_PADDING = 64  # Of a row, on any machine.
# A pruned model lists only the buckets that are left, but `places` has all. So any file may claim ten times fastText's
# default, and a larger one this many for each of its bytes.
_FREE_BUCKETS, _BUCKETS_A_BYTE = 20_000_000, 10_000


class Lines(NamedTuple):
    """Line k is text[spans[k, 0] : spans[k, 1]]."""

    text: NDArray[np.uint8]
    spans: NDArray[np.int64]

    @classmethod
    def of(cls, lines: Sequence[bytes]) -> Self:
        ends = [0, *accumulate(map(len, lines))]
        return cls(np.frombuffer(b"".join(lines), np.uint8), np.array([ends[:-1], ends[1:]], np.int64).T.copy())

    def parts(self) -> list["Lines"]:
        sizes = np.maximum(self.spans[:, 1] - self.spans[:, 0], _PART_BYTES // _PART_LINES)
        return [Lines(self.text, self.spans[slice(*span)]) for span in spans(sizes, _PART_BYTES) if len(sizes)]


def joins_of(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """fastText's Huffman tree. It takes the counts to be in falling order."""
    return huffman_joins(counts, np.arange(len(counts))[::-1], leaves_win_ties=False)


def _dense(matrix: StoredMatrix) -> Matrix:
    if not isinstance(matrix, Quantised):
        return matrix
    rows = np.empty((len(matrix.directions.codes), matrix.directions.centroids.shape[1]), np.float32)
    for block in row_blocks(len(rows)):
        rows[block] = matrix.decoded(block)
    return rows


def _check_buckets(source: fasttext_file.Input, head: Head, size: int) -> None:
    """Refuse buckets that a model of `size` bytes cannot back. Past the usual limit, each needs a byte of its own."""
    most = max(_FREE_BUCKETS, min(_BUCKETS_A_BYTE * size, MAX_DENSE_BUCKETS), size)
    if head.settings.buckets > most:
        source.refuse(f"it has {size:,} bytes, and its header claims {head.settings.buckets:,} buckets")


def places_in(head: Head) -> NDArray[np.int32]:
    """Each bucket's row in the file's input matrix, or -1 if it was pruned."""
    require_memory(4 * head.settings.buckets, f"{head.settings.buckets:,} buckets", "use fewer")
    if head.kept is None:
        return np.arange(head.n_words, head.input_rows, dtype=np.int32)
    places = np.full(head.settings.buckets, -1, np.int32)
    places[head.kept[:, 0]] = head.n_words + head.kept[:, 1]
    return places


@dataclass(frozen=True, eq=False)
class FastTextModel:
    """`rows` has the words' rows first, and bucket b has rows[places[b]]. Rows may be padded with zeros.

    Buckets that training never met share one row of zeros, so a model need not hold the two million that its file does.
    `quantised` has the input and output matrices of its file, where those are.
    """

    head: Head
    rows: Matrix
    places: NDArray[np.int32]
    output: Matrix
    quantised: tuple[Quantised | None, Quantised | None] = None, None
    prefix: bytes = MARK.encode()
    encoding: str = "utf-8"  # Of the text that it was trained on.
    recipe = Recipe(WHITESPACE)
    function = None  # It never has a tokeniser of the user's.

    @classmethod
    def read(cls, name: str, blocks: Iterator[Any], size: int | None) -> Self:
        start = next(blocks, b"")
        if not fasttext_file.recognises(bytes(start[:100])):
            raise ValueError(f"{name} has wrong file format: it is not a fastText model (.bin or .ftz)")
        source, has_magic = fasttext_file.Input(name, chain([start], blocks), size), start[:4] == MAGIC
        head = fasttext_file.read_head(source, has_magic)
        inputs, output = fasttext_file.read_matrices(source, head, has_magic)
        _check_buckets(source, head, source.position)
        quantised = (
            inputs if isinstance(inputs, Quantised) else None,
            output if isinstance(output, Quantised) else None,
        )
        return cls(head, _dense(inputs), places_in(head), _dense(output), quantised)

    @classmethod
    def open(cls, path: Path) -> Self:
        models = [cls.read(file.name, file.blocks(), files.plain_size(path)) for file in files.unpack(path)]
        if len(models) != 1:
            raise ValueError(f"{path} must hold one model, and it has {len(models)}; unzip the one you want")
        return models[0]

    def input_rows(self, rows: Any) -> Matrix:
        """Some rows of the file's input matrix."""
        return np.asarray(self.rows[self.own_rows[rows], : self.head.settings.dim])

    @cached_property
    def own_rows(self) -> NDArray[np.int32]:
        """Where each row of the file's input matrix stands in `rows`."""
        rows, in_file = np.arange(self.head.input_rows, dtype=np.int32), places_in(self.head)
        rows[in_file[in_file >= 0]] = self.places[in_file >= 0]
        return rows

    def in_bytes(self) -> dict[str, Any]:
        """The arrays of a plain stored file: the bytes of fastText's own."""
        return {"fasttext": np.frombuffer(b"".join(self.blocks()), np.uint8)}

    def in_parts(self) -> dict[str, Any]:
        """The arrays of a compact file."""
        return {"output": self.output, "rows": self.rows} | self.listing(np.arange(len(self.rows)))

    def listing(self, rows: NDArray[np.int64]) -> dict[str, Any]:
        """Whose these ascending rows are: a head with only their words, and their `places` after the file's words."""
        head = self.head.with_words(rows[rows < self.head.n_words])
        return {"head": np.frombuffer(b"".join(head.blocks()), np.uint8), "places": self._after_words[rows]}

    @cached_property
    def _after_words(self) -> NDArray[np.int32]:
        """For each of `rows`, where it stands among the file's rows of buckets, or -1. It reverses `own_rows`."""
        numbers, of_buckets = np.full(len(self.rows), -1, np.int32), self.own_rows[self.head.n_words :]
        numbers[of_buckets] = np.arange(len(of_buckets), dtype=np.int32)
        return numbers

    @classmethod
    def restored(cls, parts: Parts) -> Self:
        """From the arrays of either. A bucket whose row was dropped still counts in a text's mean, as zeros."""
        name = "fasttext" if "fasttext" in parts.found else "head"
        (size,) = parts.expect_unbounded(name, np.uint8, (None,))
        blocks = iter([np.ascontiguousarray(parts.read(name)[:]).data])
        if name == "fasttext":
            return cls.read(str(parts.source), blocks, size)
        source = fasttext_file.Input(str(parts.source), blocks, size)
        head = fasttext_file.read_head(source, True)
        dim = head.settings.dim
        count, width = parts.expect_matrix("rows", None, None)
        agrees = max(head.n_words, 1) <= count <= head.input_rows + 1 and dim <= width < dim + _MOST_PADDING
        parts.require(agrees and isinstance(parts.found["rows"], Rounded), "its rows and its dictionary disagree")
        parts.expect("output", np.float32, (head.output_rows, dim), FINITE)
        parts.expect("places", np.int32, (count,), Interval(-1, head.input_rows - head.n_words - 1))
        _check_buckets(source, head, size + count * (width + 8))
        arrays = parts.checked().arrays
        after_words = arrays["places"][:]
        zeros = head.n_words
        # The rows are the words', then one of zeros, and then those of the buckets that are left.
        rows = arrays["rows"].part(np.concatenate([np.arange(zeros), [0], np.flatnonzero(after_words >= 0)]))
        rows.codes[zeros] = 0
        own_rows = np.full(head.input_rows + 1, zeros, np.int32)  # The last is for buckets that fastText pruned.
        own_rows[head.n_words + after_words[after_words >= 0]], own_rows[-1] = np.arange(zeros + 1, len(rows)), -1
        return cls(head, rows, own_rows[places_in(head)], arrays["output"][:])

    def blocks(self) -> Iterator[bytes]:
        """Its file, piece by piece."""
        dim, size, (inputs, output) = self.head.settings.dim, self.head.input_rows, self.quantised
        yield from self.head.blocks()
        yield from (
            inputs.blocks() if inputs else fasttext_file.dense_blocks(size, dim, map(self.input_rows, row_blocks(size)))
        )
        yield from output.blocks() if output else fasttext_file.dense_blocks(len(self.output), dim, [self.output])

    @property
    def labels(self) -> list[bytes]:
        return self.head.entries[self.head.n_words :]

    @property
    def exclusive(self) -> bool:
        return self.head.settings.loss in (SOFTMAX, HIERARCHICAL)

    @cached_property
    def dictionary(self) -> Dictionary:
        settings, (spelled, spans) = self.head.settings, Lines.of([*self.head.entries, LINE_END, self.prefix])
        slots = np.full(2 << len(spans).bit_length(), -1, np.int32)
        sizes = self.head.n_words, settings.min_ngram, settings.max_ngram, settings.word_ngrams
        fasttext.fill_slots(dictionary := Dictionary(spelled, np.append(0, spans[:, 1]), slots, self.places, *sizes))
        return dictionary

    @cached_property
    def _output(self) -> Output:
        rows = np.pad(self.output, ((0, 0), (0, padded(self.rows.shape[1]) - self.output.shape[1])))
        counts = self.head.counts[self.head.n_words :] if self.head.settings.loss == HIERARCHICAL else np.ones(1, int)
        return Output(rows, joins_of(counts), self.head.settings.loss)

    def _room(self, size: int, bags: int) -> Bags:
        """For texts of this many bytes in all. A token and the space after it take at least two."""
        settings, tokens = self.head.settings, size // 2 + 2 * bags
        lengths = min(max(settings.max_ngram - max(settings.min_ngram, 1) + 1, 0), size + 2)
        most = tokens * (1 + max(min(settings.word_ngrams, tokens), 0)) + lengths * (size + tokens)
        return Bags(np.empty(most, np.uint32), np.empty(most, np.float32), np.empty(bags + 1, np.int64))

    def bags(self, lines: Lines, size: int | None = None, adds_end: bool = True) -> tuple[Bags, Bags]:
        """The lines' rows, and their labels. `size` is their length in all, if the caller knows it."""
        count, size = len(lines.spans), size or int((lines.spans[:, 1] - lines.spans[:, 0]).sum())
        bags, tokens = self._room(size, count), size // 2 + 2 * count
        labels = Bags(np.empty(tokens, np.uint32), bags.weights, np.empty(count + 1, np.int64))
        fasttext.bag_lines(self.dictionary, *lines, adds_end, np.empty(tokens, np.int64), bags, labels)
        return bags, labels

    def word_bags(self, words: Sequence[bytes]) -> Bags:
        text, spans = Lines.of(words)
        bags = self._room(len(text), len(words))
        fasttext.bag_words(self.dictionary, text, np.append(0, spans[:, 1]), bags)
        return bags

    def hidden(self, bags: Bags) -> Matrix:
        """Each bag's mean row, padded. The last number is above 0 unless the bag is empty."""
        hidden = np.empty((len(bags.ends) - 1, padded(self.rows.shape[1]) + 1), np.float32)
        add_weighted(self.rows, NO_SCALES, bags, hidden)
        return hidden

    def likeliest(self, bags: Bags, k: int, threshold: float) -> tuple[NDArray[np.int32], Matrix]:
        """For each bag, a row with how many labels it gets and then their numbers, and a row of their probabilities."""
        texts, k = len(bags.ends) - 1, min(k, len(self.output)) if k > 0 else len(self.output)
        labels, chances = np.empty((texts, k + 2), np.int32), np.empty((texts, k), np.float32)
        fasttext.likeliest(self._output, self.hidden(bags), threshold, np.empty(2 * len(self.output)), labels, chances)
        return labels, chances

    # What a `Classifier` asks of its features and of its head.

    def _spelled(self, document: Any) -> bytes:
        return (document if isinstance(document, str) else " ".join(map(str, document))).encode(
            self.encoding, "replace"
        )

    def bags_of(self, batch: Batch, recipe: Recipe) -> Iterator[Bags]:
        if recipe is not self.recipe:
            raise ValueError("a model of fastText's splits text at spaces, as it was trained to; leave tokenizer out")
        if isinstance(batch.documents, list) or not holds_texts(batch.documents) or self.encoding != "utf-8":
            lines = Lines.of(list(map(self._spelled, listed(batch.documents))))
        else:
            text, ends = bytes_of(batch.documents.fill_null(""))
            lines = Lines(text, np.column_stack([ends[:-1], ends[1:]]))
        return (self.bags(part)[0] for part in (lines.parts() if len(lines.spans) > 1 else [lines]))

    def phrases(self, batch: Batch) -> tuple[list[str], Bags]:
        """A text's distinct words, each with its share of the text's bag. N-grams of words belong to no one."""
        line = self._spelled(listed(batch.documents)[0])
        tokens = [token for token in TOKEN.findall(line) if not token.startswith(self.prefix)]
        words, times = np.unique(np.array(tokens, object), return_counts=True)
        rows, _, ends = self.word_bags(words.tolist())
        shares = times.repeat(np.diff(ends)) / max(self.bags(Lines.of([line]))[0].ends[-1], 1)
        return [word.decode(self.encoding) for word in words], Bags(rows, shares.astype(np.float32), ends)

    def logs(self, hidden: Matrix, exact: bool = False) -> Numbers:
        dim, size = self.rows.shape[1], len(self.output)
        room = np.pad(hidden[:, :-1], ((0, 0), (0, padded(dim) + 1 - dim)))
        fasttext.probabilities(self._output, room, exact, np.empty(2 * size), chances := np.empty((len(room), size)))
        # Of labels that tie, fastText gives the last.
        return np.asarray(np.log(np.clip(chances, 1e-300, 1)) - np.arange(size)[::-1] * (0 if exact else 1e-13))
