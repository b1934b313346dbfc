"""The module `fasttext.FastText`: its model class, and the calls that make one."""

import math
import os
import reprlib
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.checks import InputError, InputTypeError, real_number, whole_number
from .._base.destination import Destination
from .._base.linalg import unit
from .._base.locks import cached_property
from .._base.notices import warn
from ..evaluate.labels import label_counts
from ..kernels.fasttext import hash_of
from ..vectors.fasttext import file
from ..vectors.fasttext.model import TOKEN, FastTextModel, Lines, places_in, pruned, quantised
from ..vectors.formats.exporting import write_file
from ..vectors.neighbours import highest
from . import training
from .arguments import SHOWN, SUPERVISED, UNUSED, Args, loss_name, model_name
from .training import lines_of

__all__ = ["BOW", "EOS", "EOW", "_FastText", "load_model", "loss_name", "model_name", "tokenize"]
__all__ += ["train_supervised", "train_unsupervised"]

EOS = "</s>"
BOW = "<"
EOW = ">"
_FEW_LINES = 16  # Fewer are predicted sooner one by one than as a batch.


def eprint(*arguments: Any, **keywords: Any) -> None:
    print(*arguments, file=sys.stderr, **keywords)


def _line(text: str) -> bytes:
    if not isinstance(text, str):
        raise InputTypeError(f"a line must be a string, not {reprlib.repr(text)}")
    if "\n" in text:
        raise InputError("predict processes one line at a time (remove '\\n')")
    return text.encode()


def _figures(right: int, predicted: int, true: int) -> dict[str, float]:
    ratios = {"precision": (right, predicted), "recall": (right, true), "f1score": (2 * right, predicted + true)}
    return {name: part / whole if whole else float("nan") for name, (part, whole) in ratios.items()}


class _FastText:
    """A model, with the methods of fastText's. Its training arguments are attributes, such as `dim` and `epoch`."""

    _model: FastTextModel
    _args: Args

    def __init__(self, model_path: Any = None, args: Any = None) -> None:
        if model_path is not None:
            try:
                model = FastTextModel.open(Path(os.fsdecode(model_path)).expanduser())
            except OSError as error:
                raise InputError(f"{model_path} cannot be opened for loading! ({error.strerror})") from None
            self._become(model, Args.of_file(model.header.settings))
        self.set_args(args)

    def set_args(self, args: Any = None) -> None:
        """Show these arguments as the model's attributes. As in fastText, that changes none of its answers."""
        if args:
            vars(self).update({name: getattr(args, name) for name in SHOWN})

    def _become(self, model: FastTextModel, args: Args) -> "_FastText":
        for name in ("words", "labels", "_numbers"):
            vars(self).pop(name, None)
        vars(self).update(vars(args), _model=model, _args=args)
        self._is_supervised = args.model == model_name.supervised
        return self

    def __getstate__(self) -> dict[str, Any]:
        unstored = {name: getattr(self._args, name) for name in ("label", "lr", "thread", "verbose", "seed")}
        return {"file": b"".join(self._model.blocks()), "args": unstored}

    def __setstate__(self, state: dict[str, Any]) -> None:
        model = FastTextModel.read(file.ModelReader("the pickle", iter([state["file"]]), len(state["file"])))
        args = replace(Args.of_file(model.header.settings), **state["args"])
        self._become(replace(model, prefix=args.label.encode()), args)

    @cached_property
    def f(self) -> Any:
        """What programs commonly call on fastText's inner object."""

        def predict(text: str, k: int, threshold: float, on_unicode_error: str) -> list[tuple[float, str]]:
            line, line_feed, _ = text.partition("\n")  # Only a line feed becomes "</s>".
            labels, probabilities = self._predict_line(line, k, threshold, on_unicode_error, bool(line_feed))
            return list(zip(probabilities.tolist(), labels, strict=True))

        def multiline_predict(texts: list[str], *arguments: Any) -> Any:
            found = [predict(text, *arguments) for text in texts]
            labels = [[label for _, label in pairs] for pairs in found]
            return labels, [np.array([chance for chance, _ in pairs], np.float32) for pairs in found]

        def get_args() -> Any:
            return SimpleNamespace(**(UNUSED | vars(self._args)), qout=self._model.output_codes is not None)

        return SimpleNamespace(
            predict=predict, multilinePredict=multiline_predict, getArgs=get_args, isQuant=self.is_quantized
        )

    # The dictionary

    def _entries(self, part: slice, include_freq: bool, errors: str) -> Any:
        names = [entry.decode("utf-8", errors) for entry in self._model.header.entries[part]]
        return (names, self._model.header.counts[part].copy()) if include_freq else names

    def get_words(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        return self._entries(slice(self._model.header.n_words), include_freq, on_unicode_error)

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        """Word vectors have their words for labels."""
        if not self._is_supervised:
            return self.get_words(include_freq, on_unicode_error)
        return self._entries(slice(self._model.header.n_words, None), include_freq, on_unicode_error)

    @cached_property
    def words(self) -> Any:
        return self.get_words()

    @cached_property
    def labels(self) -> Any:
        return self.get_labels()

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self._entries(slice(None), False, "surrogateescape"))}

    def __contains__(self, word: str) -> bool:
        return isinstance(word, str) and 0 <= self.get_word_id(word) < self._model.header.n_words

    def get_word_id(self, word: str) -> int:
        return self._numbers.get(word, -1)

    def get_label_id(self, label: str) -> int:
        number = self.get_word_id(label)
        return number - self._model.header.n_words if number >= 0 else -1

    def get_subword_id(self, subword: str) -> int:
        if not self._args.bucket:
            raise InputError("this model has no n-grams")
        return self._model.header.n_words + hash_of(subword.encode()) % self._args.bucket

    def get_subwords(self, word: str, on_unicode_error: str = "strict") -> tuple[list[str], NDArray[np.int64]]:
        """The word, if it is known, and its n-grams; and the rows of the input matrix that make its vector."""
        wrapped = BOW + word + EOW
        own = [word] * (word in self)
        sizes = range(max(self._args.minn, 1), self._args.maxn + 1) if word != EOS and self._args.bucket else ()
        places = ((k, size) for k in range(len(wrapped)) for size in sizes if k + size <= len(wrapped))
        ngrams = [wrapped[k : k + size] for k, size in places if size > 1 or 0 < k < len(wrapped) - 1]
        buckets = [hash_of(ngram.encode()) % self._args.bucket for ngram in ngrams]
        if self._model.header.kept is None:
            rows = [self._model.header.n_words + bucket for bucket in buckets]
        else:
            rows = [row for row in self._model.places[buckets].tolist() if row >= 0]
        return own + ngrams, np.array([*map(self.get_word_id, own), *rows], np.int64)

    def get_line(self, text: Any, on_unicode_error: str = "strict") -> Any:
        """A line's words and its known labels, or for a list of lines, a list of each."""
        if isinstance(text, list):
            pairs = [self.get_line(line) for line in text]
            return [words for words, _ in pairs], [labels for _, labels in pairs]
        tokens = [*tokenize(_line(text).decode()), EOS]
        tokens = tokens[: tokens.index(EOS) + 1]
        n_words = self._model.header.n_words
        prefix = self._args.label
        pairs = list(zip(tokens, map(self._numbers.get, tokens, repeat(-1)), strict=True))
        words = [token for token, number in pairs if number < n_words and (number >= 0 or not token.startswith(prefix))]
        return words, [token for token, number in pairs if number >= n_words]

    # Vectors

    def get_dimension(self) -> int:
        return self._args.dim

    def get_word_vector(self, word: str) -> Matrix:
        return self._model.word_vector(word.encode())

    __getitem__ = get_word_vector

    def get_sentence_vector(self, text: str) -> Matrix:
        """A classifier's hidden vector, or else the mean of the words' unit vectors."""
        return self._model.sentence_vector(_line(text), self._is_supervised)

    def get_input_vector(self, ind: int) -> Matrix:
        return self._model.input_rows(whole_number("ind", ind, 0, self._model.header.input_rows - 1)).copy()

    def _refuse_quantised(self) -> None:
        if self.is_quantized():
            raise InputError("Can't get quantized Matrix")

    def get_input_matrix(self) -> Matrix:
        self._refuse_quantised()
        return self._model.input_rows(slice(None))

    def get_output_matrix(self) -> Matrix:
        self._refuse_quantised()
        return self._model.output.copy()

    def set_matrices(self, input_matrix: Any, output_matrix: Any) -> None:
        self._refuse_quantised()
        inputs, output = (np.array(each, np.float32, order="C") for each in (input_matrix, output_matrix))
        header = self._model.header
        dim = inputs.shape[-1]
        if (inputs.shape, output.shape) != ((header.input_rows, dim), (header.output_rows, dim)) or not dim:
            raise InputError(f"the matrices need {header.input_rows:,} and {header.output_rows:,} rows of one length")
        if not (np.isfinite(inputs).all() and np.isfinite(output).all()):
            raise InputError("the matrices hold NaN or infinity")
        header = header._replace(settings=header.settings._replace(dim=dim))
        model = replace(self._model, header=header, rows=inputs, places=places_in(header), output=output)
        self._become(model, replace(self._args, dim=dim))

    def _nearest(self, query: Matrix, k: int, banned: list[str], errors: str) -> list[tuple[float, str]]:
        products = self._model.unit_vectors @ query
        products[[self.get_word_id(word) for word in banned if word in self]] = -np.inf
        best = highest(products, whole_number("k", k, 1))
        length = math.sqrt(query @ query) or 1
        pairs = zip(products[best].tolist(), best.tolist(), strict=True)
        return [(product / length, self._model.header.entries[row].decode("utf-8", errors)) for product, row in pairs]

    def get_nearest_neighbors(
        self, word: str, k: int = 10, on_unicode_error: str = "strict"
    ) -> list[tuple[float, str]]:
        return self._nearest(self[word], k, [word], on_unicode_error)

    def get_analogies(
        self, wordA: str, wordB: str, wordC: str, k: int = 10, on_unicode_error: str = "strict"
    ) -> list[tuple[float, str]]:
        """The neighbours of A - B + C."""
        a, b, c = unit(np.array([self[wordA], self[wordB], self[wordC]]))
        return self._nearest(a - b + c, k, [wordA, wordB, wordC], on_unicode_error)

    # Labels

    def _labels_to_predict(self, k: int, errors: str) -> Any:
        if not self._is_supervised:
            raise InputError("Model needs to be supervised for prediction!")
        if k < 1 and k != -1:
            raise InputError("k needs to be 1 or higher!")
        return self.labels if errors == "strict" else self.get_labels(False, errors)

    def _predict_line(self, text: str, k: int, threshold: float, errors: str, adds_end: bool = True) -> Any:
        names = self._labels_to_predict(k, errors)
        numbers, probabilities = self._model.predict_line(_line(text), adds_end, k, threshold)
        return [names[number] for number in numbers.tolist()], probabilities

    def predict(self, text: Any, k: int = 1, threshold: float = 0.0, on_unicode_error: str = "strict") -> Any:
        """A line's `k` likeliest labels and their probabilities; or for a list of lines, a list of each. -1 is all."""
        if isinstance(text, str):
            labels, probabilities = self._predict_line(text, k, threshold, on_unicode_error)
            return tuple(labels), probabilities.astype(np.float64)
        if type(text) is list and len(text) < _FEW_LINES:
            all_labels = []
            all_probabilities = []
            for line in text:
                labels, probabilities = self._predict_line(line, k, threshold, on_unicode_error)
                all_labels.append(labels)
                all_probabilities.append(probabilities)
            return all_labels, all_probabilities
        if isinstance(text, Mapping | bytes) or not isinstance(text, Iterable):
            raise InputTypeError(f"text must be a string or a list of strings, not {reprlib.repr(text)}")
        return predict_lines(self, Lines.of(list(map(_line, text))), k, threshold, on_unicode_error)

    def test(self, path: Any, k: int = 1, threshold: float = 0.0) -> tuple[int, float, float]:
        """The number of lines with a known label, and the precision and the recall at `k`."""
        return scores(self, path, k, threshold)[0]

    def test_label(self, path: Any, k: int = 1, threshold: float = 0.0) -> dict[str, dict[str, float]]:
        return scores(self, path, k, threshold)[1]

    def get_meter(self, path: Any, k: int = -1) -> Any:
        raise InputError("get_meter is not supported; use test_label, or fastvec.evaluate.classification")

    # Files

    def is_quantized(self) -> bool:
        return self._model.is_quantised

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
        if not self._is_supervised or self.is_quantized():
            raise InputError("only a supervised model that is not yet quantized can be quantized")
        if retrain and not input:
            raise InputError("Need input file path if retraining")
        model = self._model
        width = whole_number("dsub", dsub, 1)
        old = self._args
        args = replace(old, epoch=whole_number("epoch", epoch or old.epoch, 1), lr=real_number("lr", lr or old.lr, 0))
        args.thread = whole_number("thread", thread or old.thread, 1)
        args.verbose = old.verbose if verbose is None else verbose
        if 0 < whole_number("cutoff", cutoff, 0) < model.header.input_rows:
            model = pruned(model, cutoff)
            if retrain:
                model = training.learn(model, lines_of(input, "training"), args, partial(np.copyto, src=model.rows[:]))
        elif retrain:
            warn(f"retrain has no effect without a cutoff below the model's {model.header.input_rows:,} rows")
        self._become(quantised(model, width, bool(qnorm), bool(qout), args.threads), old)

    def save_model(self, path: Any) -> None:
        """As in fastText, an existing file is written into, so it may be a pipe, or be open or linked elsewhere."""
        path = Path(os.fsdecode(path)).expanduser()
        if path.suffix.lower() == ".zip":
            raise InputError(f"{path} would not be an archive; end the name in .bin or .ftz")
        try:
            write_file(Destination(path, in_place=True), self._model.blocks())
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"{path} cannot be opened for saving! ({error})") from None


# What the command line needs besides, under names that are not fastText's.


def model_of(wrapper: _FastText) -> FastTextModel:
    return wrapper._model


def predict_lines(
    wrapper: _FastText, lines: Lines, k: int, threshold: float, errors: str
) -> tuple[list[list[str]], list[Matrix]]:
    names = np.array(wrapper._labels_to_predict(k, errors), object)
    labels = []
    probabilities = []
    for part in wrapper._model.predict(lines, k, threshold):
        if (part.sizes == part.probabilities.shape[1]).all():
            labels += names[part.labels[:, :-1]].tolist()
            probabilities += list(part.probabilities)
        else:
            sizes = part.sizes.tolist()
            labels += [names[row[:size]].tolist() for row, size in zip(part.labels, sizes, strict=True)]
            probabilities += [row[:size] for row, size in zip(part.probabilities, sizes, strict=True)]
    return labels, probabilities


def scores(
    wrapper: _FastText, path: Any, k: int, threshold: float
) -> tuple[tuple[int, float, float], dict[str, dict[str, float]]]:
    """What `test` and `test_label` give. Only lines with a known label count."""
    names = wrapper._labels_to_predict(k, "replace")
    size = len(names)
    examples = 0
    counts = np.zeros((3, size), np.int64)
    for part in wrapper._model.predict(lines_of(path, "testing"), k, threshold):
        true_labels, _, ends = part.given
        is_example = part.has_known_rows & (np.diff(ends) > 0)
        owners = np.arange(len(is_example)).repeat(np.diff(ends))
        texts, ranks = np.nonzero(np.arange(part.probabilities.shape[1]) < (part.sizes * is_example)[:, None])
        predicted = texts * size + part.labels[texts, ranks]
        true = (owners * size + true_labels[: ends[-1]])[is_example[owners]]
        counts += label_counts(predicted, true, size)
        examples += int(np.count_nonzero(is_example))
    by_label = {name: _figures(*own) for name, own in zip(names, counts.T.tolist(), strict=True)}
    overall = _figures(*counts.sum(axis=1).tolist())
    return (examples, overall["precision"], overall["recall"]), by_label


# The module's functions


def tokenize(text: str) -> list[str]:
    """What stands between spaces, with "</s>" for each line feed."""
    tokens = TOKEN.findall(text.encode().replace(b"\n", b" </s> "))
    return b" ".join(tokens).decode().split(" ") if tokens else []


def load_model(path: Any) -> _FastText:
    """Open a .bin or an .ftz file."""
    return _FastText(path)


def train_supervised(*arguments: Any, **keywords: Any) -> _FastText:
    """Train a classifier on the file `input`, with fastText's arguments."""
    args = Args.of_call(SUPERVISED, arguments, keywords)
    return _FastText()._become(training.supervised(args), args)


def train_unsupervised(*arguments: Any, **keywords: Any) -> _FastText:
    """Train word vectors on the file `input`, with fastText's arguments."""
    args = Args.of_call({}, arguments, keywords)
    trained = training.supervised(args) if args.model == model_name.supervised else training.unsupervised(args)
    return _FastText()._become(trained, args)
