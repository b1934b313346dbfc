"""The chunks of a run, for measuring and testing kernels and schedulers by themselves."""

from typing import Any

from fastvec import Corpus
from fastvec.corpus.selection import frequent_words
from fastvec.train import Plan
from fastvec.training.start import Start
from fastvec.training.word2vec import CorpusChunks, make_step


def chunks_of(corpus: Corpus, method: str = "skipgram", **options: Any) -> CorpusChunks:
    """The source that `train` would hand to its scheduler."""
    settings: Any = Plan(method, options).settings_for(corpus)
    words = frequent_words(corpus, settings.min_count, None)
    step = make_step(words, settings, Start(words, settings))
    return CorpusChunks(words, settings, step)
