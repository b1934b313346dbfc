"""The module `fasttext.FastText`: its model class, and the calls that make one. All names here are fastText's."""

import os
import reprlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base import machine
from .._base.checks import real_number, whole_number
from .._base.destination import Destination
from .._base.locks import cached_property
from .._base.notices import warn
from .._base.parallel import ordered_map
from ..classify.fasttext_model import TOKEN, FastTextModel, Lines, places_in
from ..evaluate.classes import label_tallies
from ..training.table import Matrix
from ..vectors.formats.writing import write_file
from ..vectors.neighbours import norms
from ..vectors.subwords import row_blocks
from . import quantising, training
from .arguments import SUPERVISED, Args, loss_name, model_name
from .text_files import lines_of

__all__ = ["BOW", "EOS", "EOW", "_FastText", "load_model", "loss_name", "model_name", "tokenize"]
__all__ += ["train_supervised", "train_unsupervised"]

EOS, BOW, EOW = "</s>", "<", ">"


def eprint(*arguments: Any, **keywords: Any) -> None:
    print(*arguments, file=sys.stderr, **keywords)


def _line(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"a line must be a string, not {reprlib.repr(text)}")
    if "\n" in text:
        raise ValueError("predict processes one line at a time (remove '\\n')")
    return text.encode()


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else float("nan")


class _FastText:
    """A model, with the methods of fastText's. Its training arguments are attributes, such as `dim` and `epoch`."""

    _model: FastTextModel
    _args: Args

    def __init__(self, model_path: Any = None, args: Any = None) -> None:
        if model_path is not None:
            try:
                model = FastTextModel.open(Path(os.fsdecode(model_path)).expanduser())
            except OSError as error:
                raise ValueError(f"{model_path} cannot be opened for loading! ({error.strerror})") from None
            self._become(model, Args.of_file(model.head.settings))

    def _become(self, model: FastTextModel, args: Args) -> "_FastText":
        for name in ("words", "labels", "_numbers", "_units"):
            vars(self).pop(name, None)
        vars(self).update(vars(args), _model=model, _args=args)
        return self

    def __getstate__(self) -> dict[str, Any]:
        unstored = {name: getattr(self._args, name) for name in ("label", "lr", "thread", "verbose", "seed")}
        return {"file": b"".join(self._model.blocks()), "args": unstored}

    def __setstate__(self, state: dict[str, Any]) -> None:
        model = FastTextModel.read("the pickle", iter([state["file"]]), len(state["file"]))
        args = replace(Args.of_file(model.head.settings), **state["args"])
        self._become(replace(model, prefix=args.label.encode()), args)

    @property
    def f(self) -> Any:
        """What programs commonly call on fastText's inner object."""

        def predict(text: str, k: int, threshold: float, on_unicode_error: str) -> list[tuple[float, str]]:
            line, line_feed, _ = text.partition("\n")  # Only a line feed becomes "</s>".
            labels, chances = self._predict_line(line.encode(), k, threshold, on_unicode_error, bool(line_feed))
            return list(zip(chances.tolist(), labels, strict=True))

        def multiline_predict(texts: list[str], *arguments: Any) -> Any:
            found = [predict(text, *arguments) for text in texts]
            labels = [[label for _, label in pairs] for pairs in found]
            return labels, [np.array([chance for chance, _ in pairs], np.float32) for pairs in found]

        return SimpleNamespace(
            predict=predict,
            multilinePredict=multiline_predict,
            getArgs=partial(replace, self._args),
            isQuant=self.is_quantized,
        )

    # The dictionary

    def _entries(self, part: slice, include_freq: bool, errors: str) -> Any:
        names = [entry.decode("utf-8", errors) for entry in self._model.head.entries[part]]
        return (names, self._model.head.counts[part].copy()) if include_freq else names

    def get_words(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        return self._entries(slice(self._model.head.n_words), include_freq, on_unicode_error)

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        """Word vectors have their words for labels."""
        if self._args.model != model_name.supervised:
            return self.get_words(include_freq, on_unicode_error)
        return self._entries(slice(self._model.head.n_words, None), include_freq, on_unicode_error)

    @cached_property
    def words(self) -> Any:
        return self.get_words()

    @cached_property
    def labels(self) -> Any:
        return self.get_labels()

    @cached_property
    def _numbers(self) -> dict[bytes, int]:
        return {entry: number for number, entry in enumerate(self._model.head.entries)}

    def __contains__(self, word: str) -> bool:
        return isinstance(word, str) and 0 <= self.get_word_id(word) < self._model.head.n_words

    def get_word_id(self, word: str) -> int:
        return self._numbers.get(word.encode(), -1)

    def get_label_id(self, label: str) -> int:
        return number - self._model.head.n_words if (number := self.get_word_id(label)) >= 0 else -1

    def get_subword_id(self, subword: str) -> int:
        if not self._args.bucket:
            raise ValueError("this model has no n-grams")
        hashed = 2166136261
        for byte in np.frombuffer(subword.encode(), np.int8).tolist():
            hashed = (hashed ^ byte) * 16777619 % 2**32
        return self._model.head.n_words + hashed % self._args.bucket

    def get_subwords(self, word: str, on_unicode_error: str = "strict") -> tuple[list[str], NDArray[np.int64]]:
        """The word, if it is known, and its n-grams; and the rows of the input matrix that make its vector."""
        wrapped, head, own = BOW + word + EOW, self._model.head, [word] * (word in self)
        sizes = range(max(self._args.minn, 1), self._args.maxn + 1) if word != EOS and self._args.bucket else ()
        places = ((k, size) for k in range(len(wrapped)) for size in sizes if k + size <= len(wrapped))
        ngrams = [wrapped[k : k + size] for k, size in places if size > 1 or 0 < k < len(wrapped) - 1]
        rows = np.array([self.get_subword_id(ngram) for ngram in ngrams], np.int64)
        if head.kept is not None:
            rows[:] = self._model.places[rows - head.n_words]
        return own + ngrams, np.array([*map(self.get_word_id, own), *rows[rows >= 0]], np.int64)

    def get_line(self, text: Any, on_unicode_error: str = "strict") -> Any:
        """A line's words and its known labels, or for a list of lines, a list of each."""
        if isinstance(text, list):
            pairs = [self.get_line(line) for line in text]
            return [words for words, _ in pairs], [labels for _, labels in pairs]
        tokens = tokenize(_line(text).decode() + "\n")
        tokens = tokens[: tokens.index(EOS) + 1]
        words = [
            token
            for token in tokens
            if token in self or (self.get_word_id(token) < 0 and not token.startswith(self._args.label))
        ]
        return words, [token for token in tokens if self.get_label_id(token) >= 0]

    # Vectors

    def get_dimension(self) -> int:
        return self._args.dim

    def _vectors(self, words: list[bytes]) -> Matrix:
        return self._model.hidden(self._model.word_bags(words))[:, : self._args.dim].copy()

    def get_word_vector(self, word: str) -> Matrix:
        return np.asarray(self._vectors([word.encode()])[0])

    __getitem__ = get_word_vector

    def get_sentence_vector(self, text: str) -> Matrix:
        """A classifier's hidden vector, or else the mean of the words' unit vectors."""
        if self._args.model == model_name.supervised:
            return self._model.hidden(self._model.bags(Lines.of([_line(text)]))[0])[0, : self._args.dim].copy()
        vectors = self._vectors(_line(text).split())
        lengths = np.linalg.norm(vectors, axis=1)
        return np.asarray(
            (1 / lengths[lengths > 0]) @ vectors[lengths > 0] / max(np.count_nonzero(lengths), 1), np.float32
        )

    def get_input_vector(self, ind: int) -> Matrix:
        return self._model.input_rows(whole_number("ind", ind, 0, self._model.head.input_rows - 1)).copy()

    def _refuse_quantised(self) -> None:
        if self.is_quantized():
            raise ValueError("Can't get quantized Matrix")

    def get_input_matrix(self) -> Matrix:
        self._refuse_quantised()
        return self._model.input_rows(slice(None))

    def get_output_matrix(self) -> Matrix:
        self._refuse_quantised()
        return self._model.output.copy()

    def set_matrices(self, input_matrix: Any, output_matrix: Any) -> None:
        self._refuse_quantised()
        inputs, output = (np.array(each, np.float32, order="C") for each in (input_matrix, output_matrix))
        head, dim = self._model.head, inputs.shape[-1]
        if (inputs.shape, output.shape) != ((head.input_rows, dim), (head.output_rows, dim)) or not dim:
            raise ValueError(f"the matrices need {head.input_rows:,} and {head.output_rows:,} rows of one length")
        if not (np.isfinite(inputs).all() and np.isfinite(output).all()):
            raise ValueError("the matrices hold NaN or infinity")
        head = head._replace(settings=head.settings._replace(dim=dim))
        model = replace(self._model, head=head, rows=inputs, places=places_in(head), output=output)
        self._become(model, replace(self._args, dim=dim))

    def _all_vectors(self) -> Iterator[tuple[list[bytes], Matrix]]:
        blocks = (self._model.head.entries[block] for block in row_blocks(self._model.head.n_words))
        return ((words, self._vectors(words)) for words in blocks)

    @cached_property
    def _units(self) -> Matrix:
        vectors = np.concatenate([vectors for _, vectors in self._all_vectors()])
        vectors /= np.maximum(norms(vectors), 1e-30)[:, None]
        return vectors

    def _nearest(self, query: Matrix, k: int, banned: list[str], errors: str) -> list[tuple[float, str]]:
        cosines, numbers = self._units @ query / (np.linalg.norm(query) or 1), set(map(self.get_word_id, banned))
        most = min(whole_number("k", k, 1) + len(banned), len(cosines))
        best = sorted(set(np.argpartition(-cosines, most - 1)[:most].tolist()) - numbers, key=lambda row: -cosines[row])
        return [(float(cosines[row]), self._model.head.entries[row].decode("utf-8", errors)) for row in best[:k]]

    def get_nearest_neighbors(
        self, word: str, k: int = 10, on_unicode_error: str = "strict"
    ) -> list[tuple[float, str]]:
        return self._nearest(self[word], k, [word], on_unicode_error)

    def get_analogies(
        self, wordA: str, wordB: str, wordC: str, k: int = 10, on_unicode_error: str = "strict"
    ) -> list[tuple[float, str]]:
        """The neighbours of A - B + C."""
        a, b, c = (
            vector / (np.linalg.norm(vector) + 1e-8) for vector in map(self.get_word_vector, (wordA, wordB, wordC))
        )
        return self._nearest(a - b + c, k, [wordA, wordB, wordC], on_unicode_error)

    # Labels

    def _check_prediction(self, k: int) -> None:
        if self._args.model != model_name.supervised:
            raise ValueError("Model needs to be supervised for prediction!")
        if k < 1 and k != -1:
            raise ValueError("k needs to be 1 or higher!")

    def _likeliest(self, lines: Lines, k: int, threshold: float) -> Iterator[tuple[Any, ...]]:
        """For each part of the lines, what `FastTextModel.likeliest` gives, and the lines' own labels."""

        def answer(part: Lines) -> tuple[Any, ...]:
            bags, own = self._model.bags(part)
            return *self._model.likeliest(bags, k, float(threshold)), own, np.diff(bags.ends) > 0

        self._check_prediction(k)
        return ordered_map(answer, parts := lines.parts(), max(min(machine.cores(), len(parts)), 1))

    def _names(self, errors: str) -> Any:
        return self.labels if errors == "strict" else self.get_labels(False, errors)

    def _predictions(self, lines: Lines, k: int, threshold: float, errors: str) -> tuple[list[list[str]], list[Matrix]]:
        names, labels, chances = np.array(self._names(errors), object), [], []
        for numbers, found, *_ in self._likeliest(lines, k, threshold):
            if (numbers[:, 0] == found.shape[1]).all():
                labels += names[numbers[:, 1:-1]].tolist()
                chances += list(found)
            else:
                labels += [names[row[1 : 1 + row[0]]].tolist() for row in numbers]
                chances += [row[:size] for row, size in zip(found, numbers[:, 0].tolist(), strict=True)]
        return labels, chances

    def predict(self, text: Any, k: int = 1, threshold: float = 0.0, on_unicode_error: str = "strict") -> Any:
        """A line's `k` likeliest labels and their probabilities; or for a list of lines, a list of each. -1 is all."""
        if isinstance(text, str):
            return self._predict_line(_line(text), k, threshold, on_unicode_error)
        if isinstance(text, Mapping | bytes) or not isinstance(text, Iterable):
            raise TypeError(f"text must be a string or a list of strings, not {reprlib.repr(text)}")
        return self._predictions(Lines.of(list(map(_line, text))), k, threshold, on_unicode_error)

    def _predict_line(self, line: bytes, k: int, threshold: float, errors: str, adds_end: bool = True) -> Any:
        self._check_prediction(k)
        names = self._names(errors)
        lines = Lines(np.frombuffer(line, np.uint8), np.array([[0, len(line)]]))
        bags, _ = self._model.bags(lines, len(line), adds_end)
        numbers, chances = self._model.likeliest(bags, k, float(threshold))
        size, *found = numbers[0].tolist()
        return tuple(map(names.__getitem__, found[:size])), chances[0, :size].astype(np.float64)

    def _tallies(self, path: Any, k: int, threshold: float) -> tuple[int, NDArray[np.int64]]:
        """How many lines have a known label, and their `label_tallies`."""
        size, examples = self._model.head.output_rows, 0
        tallies = np.zeros((3, size), np.int64)
        for numbers, found, (own, _, ends), has_rows in self._likeliest(lines_of(path, "testing"), k, threshold):
            counts, owners = has_rows & (np.diff(ends) > 0), np.arange(len(found)).repeat(np.diff(ends))
            texts, ranks = np.nonzero(np.arange(found.shape[1]) < numbers[:, :1] * counts[:, None])
            given, true = texts * size + numbers[texts, 1 + ranks], (owners * size + own[: ends[-1]])[counts[owners]]
            tallies += label_tallies(given, true, size)
            examples += int(np.count_nonzero(counts))
        return examples, tallies

    def _scores(
        self, path: Any, k: int, threshold: float
    ) -> tuple[tuple[int, float, float], dict[str, dict[str, float]]]:
        examples, tallies = self._tallies(path, k, threshold)
        by_label = {
            label: {
                "precision": _ratio(right, given),
                "recall": _ratio(right, true),
                "f1score": _ratio(2 * right, given + true),
            }
            for label, (right, given, true) in zip(self.get_labels(False, "replace"), tallies.T.tolist(), strict=True)
        }
        right, given, true = tallies.sum(axis=1).tolist()
        return (examples, _ratio(right, given), _ratio(right, true)), by_label

    def test(self, path: Any, k: int = 1, threshold: float = 0.0) -> tuple[int, float, float]:
        """The number of lines with a known label, and the precision and the recall at `k`."""
        return self._scores(path, k, threshold)[0]

    def test_label(self, path: Any, k: int = 1, threshold: float = 0.0) -> dict[str, dict[str, float]]:
        return self._scores(path, k, threshold)[1]

    def get_meter(self, path: Any, k: int = -1) -> Any:
        raise ValueError("get_meter is not supported; use test_label, or fastvec.evaluate.classification")

    # Files

    def is_quantized(self) -> bool:
        return self._model.quantised[0] is not None

    def quantize(
        self,
        input: Any = None,
        qout: bool = False,
        cutoff: int = 0,
        retrain: bool = False,
        epoch: int | None = None,
        lr: float | None = None,
        thread: int | None = None,
        verbose: int | None = None,
        dsub: int = 2,
        qnorm: bool = False,
    ) -> None:
        """Keep the `cutoff` longest rows, train those again if `retrain`, and store each `dsub` numbers as a byte."""
        if self._args.model != model_name.supervised or self.is_quantized():
            raise ValueError("only a supervised model that is not yet quantized can be quantized")
        if retrain and not input:
            raise ValueError("Need input file path if retraining")
        model, width, old = self._model, whole_number("dsub", dsub, 1), self._args
        args = replace(old, epoch=whole_number("epoch", epoch or old.epoch, 1), lr=real_number("lr", lr or old.lr, 0))
        args.thread = whole_number("thread", thread or old.thread, 1)
        args.verbose = old.verbose if verbose is None else verbose
        if 0 < whole_number("cutoff", cutoff, 0) < model.head.input_rows:
            model = quantising.pruned(model, cutoff)
            if retrain:
                model = training.learn(model, lines_of(input, "training"), args, partial(np.copyto, src=model.rows))
        elif retrain:
            warn(f"retrain has no effect without a cutoff below the model's {model.head.input_rows:,} rows")
        self._become(quantising.quantised(model, width, bool(qnorm), bool(qout), args.threads), old)

    def save_model(self, path: Any) -> None:
        """As in fastText, an existing file is written into, so it may be a pipe, or be open or linked elsewhere."""
        if (path := Path(os.fsdecode(path)).expanduser()).suffix.lower() == ".zip":
            raise ValueError(f"{path} would not be an archive; end the name in .bin or .ftz")
        try:
            write_file(Destination(path, in_place=True), self._model.blocks())
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise ValueError(f"{path} cannot be opened for saving! ({error})") from None


def tokenize(text: str) -> list[str]:
    """What stands between spaces, with "</s>" for each line feed."""
    return [token.decode() for token in TOKEN.findall(text.encode().replace(b"\n", b" </s> "))]


def load_model(path: Any) -> _FastText:
    """Open a .bin or an .ftz file."""
    return _FastText(path)


def train_supervised(*arguments: Any, **keywords: Any) -> _FastText:
    """Train a classifier on the file `input`, with fastText's arguments."""
    args = Args.of_call(SUPERVISED, arguments, keywords)
    return _FastText()._become(training.supervised(args), args)  # noqa: SLF001


def train_unsupervised(*arguments: Any, **keywords: Any) -> _FastText:
    """Train word vectors on the file `input`, with fastText's arguments."""
    args = Args.of_call({}, arguments, keywords)
    trained = training.supervised(args) if args.model == model_name.supervised else training.unsupervised(args)
    return _FastText()._become(trained, args)  # noqa: SLF001
