"""The subclasses. gensim's own `train` runs the checks and the callbacks, and hands each epoch to us."""

import copy
import copyreg
import logging
import operator
import re
import sys
from collections.abc import Iterator, Sized
from contextlib import closing, contextmanager
from functools import partial, wraps
from multiprocessing.reduction import ForkingPickler
from typing import Any, Self

import gensim.models
import numpy as np
from gensim.models.doc2vec import TaggedDocument, TaggedLineDocument

from .._base import machine
from .._base.checks import InputError
from .epochs import Epochs, job_words
from .inference import infer
from .sentences import LineFile, Recording, Sentences, is_repeatable, tagging_of
from .translation import Unsupported, concatenates, has_windows, written_in
from .vectorised import composing_at_once, cumulative_noise, huffman_codes, random_rows

_logger = logging.getLogger("fastvec")


def class_in_gensim(kind: type) -> Any:
    """Whichever class now has this one's name there: ours while installed, and otherwise gensim's own."""
    return getattr(sys.modules[f"gensim.models.{kind.__name__.lower()}"], kind.__name__)


class Word2Vec(gensim.models.Word2Vec):  # type: ignore[misc]
    """gensim's `Word2Vec`, with its arguments, results and files, trained on fastvec's kernels."""

    # None is ever saved or copied. The prefix keeps them clear of a subclass's own names.
    _fastvec_epochs: Epochs | None = None
    _fastvec_refusal: str | None = None
    _fastvec_reader: type = LineFile

    @wraps(gensim.models.Word2Vec.__init__)  # type: ignore[misc]
    def __init__(self, sentences: Any = None, corpus_file: Any = None, *args: Any, **kwargs: Any) -> None:
        with self._one_call():
            super().__init__(sentences, corpus_file, *args, **kwargs)

    @wraps(gensim.models.Word2Vec.train)
    def train(self, *args: Any, **kwargs: Any) -> Any:
        with self._one_call():
            return super().train(*args, **kwargs)

    @contextmanager
    def _one_call(self) -> Iterator[None]:
        """A constructor's `train` takes over what its `build_vocab` has read."""
        self._fastvec_epochs = epochs = self._fastvec_epochs or Epochs()
        try:
            with closing(epochs):
                yield
        finally:
            self.__dict__.pop("_fastvec_epochs", None)

    def _records_its_scan(self) -> bool:
        """max_vocab_size prunes words as they are counted, to bound the memory that a recording's words would take."""
        return bool(self._fastvec_epochs and not self.max_vocab_size)

    def _record(self, sentences: Sentences) -> tuple[int, int]:
        assert self._fastvec_epochs
        self._fastvec_epochs.close()
        recording = Recording(sentences, job_words(self), None, is_exposed=False, tagging=tagging_of(self))
        self._fastvec_epochs.recording = recording
        self.raw_vocab = recording.counts()
        return recording.words, recording.sentences

    def scan_vocab(self, corpus_iterable: Any = None, corpus_file: Any = None, *args: Any, **kwargs: Any) -> Any:
        if corpus_file and self._records_its_scan() and written_in(self._scan_vocab, "fastvec"):
            sizes = self._record(LineFile(corpus_file))
            # For its vocabulary gensim reads the file as text, which only other spaces and invalid bytes can change.
            if not re.search(r"[\s\ud800-\udfff]", "".join(map(str, self.raw_vocab))):
                return sizes
        return super().scan_vocab(corpus_iterable, corpus_file, *args, **kwargs)

    def _scan_vocab(self, sentences: Sentences, progress_per: int, trim_rule: Any) -> Any:
        if not (self._records_its_scan() and is_repeatable(sentences)):
            return super()._scan_vocab(sentences, progress_per, trim_rule)
        if isinstance(sentences, list | tuple) and sentences and isinstance(sentences[0], str):
            super()._scan_vocab(sentences[:1], progress_per, trim_rule)  # For its warning.
        return self._record(sentences)

    def make_cum_table(self, domain: int = 2**31 - 1) -> None:
        counts = self.wv.expandos["count"][: len(self.wv)] if len(self.wv) else np.empty(0)
        self.cum_table = cumulative_noise(counts, float(self.ns_exponent), domain)

    def create_binary_tree(self) -> None:
        counts = self.wv.expandos["count"][: len(self.wv)] if len(self.wv) else np.empty(0)
        # Only a word with under 2**-43 of the total can lie so deep that its turns do not fit in one integer.
        if len(counts) > 1 and counts.min() > counts.sum() / 2**43:
            self.wv.expandos |= huffman_codes(counts)
        else:
            super().create_binary_tree()

    def _train_epoch(self, data_iterable: Sentences, *args: Any, **kwargs: Any) -> Any:
        return self._either(data_iterable, partial(super()._train_epoch, data_iterable), *args, **kwargs)

    def _train_epoch_corpusfile(self, corpus_file: Any, **kwargs: Any) -> Any:
        shares = {name: kwargs.pop(name) for name in ("offsets", "start_doctags") if name in kwargs}  # Of its workers.
        gensims = partial(super()._train_epoch_corpusfile, corpus_file, **shares)
        if not kwargs.get("total_words"):
            return gensims(**kwargs)  # Which refuses.
        return self._either(self._fastvec_reader(corpus_file), gensims, **kwargs)

    def _either(self, sentences: Sentences, gensims: "partial[Any]", *args: Any, **kwargs: Any) -> Any:
        """An epoch on our kernels if they can train it, and otherwise on gensim's."""
        # gensim's workers would die, and leave it waiting for ever.
        if self.window < 1 and self.shrink_windows and has_windows(self) and not concatenates(self):
            raise InputError(f"window must be at least 1, not {self.window}")
        methods = self._train_epoch, self._train_epoch_corpusfile
        is_overridden = not all(written_in(method, "fastvec") for method in methods)
        with closing(Epochs()) as alone:
            epochs = self._fastvec_epochs or alone
            if not written_in(gensims.func, "gensim"):
                epochs.refusal = f"a base of {type(self).__name__} has its own {gensims.func.__name__}"
            if not epochs.refusal:
                try:
                    return epochs.train(self, sentences, is_overridden, *args, **kwargs)
                except Unsupported as error:
                    epochs.refusal = str(error)
                    epochs.close()
        if epochs.refusal != self._fastvec_refusal:
            self._fastvec_refusal = epochs.refusal
            _logger.warning("fastvec leaves this training to gensim's own kernels: %s", epochs.refusal)
        return gensims(*args, **kwargs)

    @classmethod
    def load(cls, *args: Any, **kwargs: Any) -> Any:
        """Open a model that `save` wrote, with or without fastvec. Further training runs on fastvec's kernels."""
        return adopt(super().load(*args, **kwargs))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_fastvec_")}

    # Left to themselves, copies would be made like pickles, and come out as gensim's class.
    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__getstate__())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(self.__getstate__(), memo))
        return twin


class FastText(gensim.models.FastText, Word2Vec):  # type: ignore[misc]
    """gensim's `FastText`, with its arguments, results and files, trained on fastvec's kernels."""

    def init_weights(self) -> None:
        if self.wv.vectors_ngrams is None:  # gensim keeps rows that it finds there.
            threads = max(1, min(self.workers, machine.cores()))
            self.wv.vectors_ngrams = random_rows(self.wv.bucket, self.wv.vector_size, self.seed + 1, threads)
        with composing_at_once(self):
            super().init_weights()

    def _clear_post_train(self) -> None:
        with composing_at_once(self):
            super()._clear_post_train()


class _Uncounted:
    """A document's words, with their length but nothing to go through."""

    def __init__(self, words: Sized) -> None:
        self._length = len(words)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return iter(())


class Doc2Vec(gensim.models.Doc2Vec, Word2Vec):  # type: ignore[misc]
    """gensim's `Doc2Vec`, with its arguments, results and files, trained on fastvec's kernels."""

    _fastvec_reader = TaggedLineDocument

    def _scan_vocab(self, corpus_iterable: Sentences, progress_per: int, trim_rule: Any) -> Any:
        if not (self._records_its_scan() and is_repeatable(corpus_iterable)):
            return super()._scan_vocab(corpus_iterable, progress_per, trim_rule)
        # gensim numbers the tags, and we count the words. It warns of those that are one string, so it sees them.
        outlines = (
            each if isinstance(each.words, str) else TaggedDocument(_Uncounted(each.words), each.tags)
            for each in corpus_iterable
        )
        self.corpus_total_words, _ = super()._scan_vocab(outlines, progress_per, trim_rule)  # For `job_words`.
        return self._record(corpus_iterable)

    @wraps(gensim.models.Doc2Vec.infer_vector, assigned=())
    def infer_vector(self, doc_words: Any, alpha: Any = None, min_alpha: Any = None, epochs: Any = None) -> Any:
        """A vector for a list of words, which depends only on them, the arguments and the model.

        It is trained for `epochs`, at a rate that falls from `alpha` to `min_alpha`. Each defaults to the model's.
        """
        if isinstance(doc_words, str):
            return super().infer_vector(doc_words)  # Which refuses.
        rates = alpha or self.alpha, min_alpha or self.min_alpha
        return infer(self, list(doc_words), *rates, operator.index(epochs or self.epochs))


ORIGINALS: dict[type, type] = {kind: getattr(gensim.models, kind.__name__) for kind in (Word2Vec, FastText, Doc2Vec)}


def ours_for(value: Any) -> Any:
    """Our class for one of gensim's three, and anything else as it is."""
    return next((ours for ours, original in ORIGINALS.items() if value is original), value)


def adopt(model: Any) -> Any:
    vars(object)["__class__"].__set__(model, ours_for(type(model)))  # `install` hides that attribute behind its own.
    return model


def pickle_by_gensims_name(model: Any) -> tuple[Any, ...]:
    """The pickle names only gensim's class, so it loads where fastvec is not installed."""
    return copyreg._reconstructor, (class_in_gensim(type(model)), object, None), model.__getstate__()  # type: ignore[attr-defined]


def _pickle_for_worker(model: Any) -> tuple[Any, ...]:
    """A worker process has fastvec, so there the model is of our class again."""
    return _blank, (type(model).__name__,), model.__getstate__()


def _blank(name: str) -> Any:
    return object.__new__(next(kind for kind in ORIGINALS if kind.__name__ == name))


for _kind in ORIGINALS:
    copyreg.pickle(_kind, pickle_by_gensims_name)
    ForkingPickler.register(_kind, _pickle_for_worker)
