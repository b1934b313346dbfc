"""Skip-gram and CBOW on a corpus: its epochs cut into chunks, and the step that each option asks for."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.checks import InputTypeError
from .._base.threads import PerThread, thread_count
from ..corpus.frequencies import huffman_tree, keep_probabilities, noise_distribution, rate_boosts
from ..corpus.selection import Selection
from ..corpus.tokens import tokens_of
from ..corpus.vocabulary import vocabulary_of
from ..counts import no_pairs_error
from ..kernels import doc2vec, word2vec
from ..kernels.hogwild import Copies, Round
from ..kernels.sampling import PADDING, Subsampler
from ..settings import Word2VecSettings
from . import defaults, sgd
from .cluster import Cluster
from .loop import Run, Trainer
from .schedulers import Deterministic, Hogwild, Kernel, Scheduler
from .start import Start, WarmStart, ngram_rule
from .subwords import Ngrams
from .table import Layout, randomise

_MAX_CHUNK_WORK = 800_000_000  # Tokens x window x negatives x dim, so that Ctrl-C never waits long.
_MAX_CHUNK_TOKENS = 100_000
_SAMPLED_TOKENS = 1_000_000  # From this size on, a sample of the steps gives an epoch's loss within about 0.2%.
_DECAYING_WORDS = 500  # In a group. Weight decay pulls them to its mean, which stands for that of all words.
_MIN_DECAYING_WORDS = 16  # A word that decayed alone would be its own mean.
_MIN_DECAYS = 32  # In an epoch, if there are enough words.


def keep_thresholds(chances: NDArray[np.float64]) -> NDArray[np.uint32]:
    """Each word's chance of surviving, as a `Subsampler` takes them."""
    return np.asarray(np.concatenate([[1], chances, [0]]) * 2**31).astype(np.uint32)


def windows_kernel(
    chunks: word2vec.Chunks, states: PerThread[word2vec.ThreadState], decay: word2vec.Decay | None = None
) -> Kernel:
    longest = int((chunks.stops - chunks.starts).max(initial=0))
    if decay is None:
        decay = word2vec.Decay(0.0, (sgd.region_of(range(0)),) * 2, 0, 1, np.full(len(chunks.starts), -1))

    def train(table: Matrix, round: Round, copies: Copies) -> None:
        state = states.get()
        margin = 16 * state.shape.reach + 64  # A window is cut short only where hardly any token survives.
        tokens = np.empty(longest + 2 * margin, np.int32)
        word2vec.train(table, round, copies, word2vec.WindowsJob(chunks, state, decay, margin, tokens))

    return train


def documents_kernel(
    words: word2vec.Chunks, tags: word2vec.Chunks, pairs: int, with_windows: sgd.Step | None, dbow: sgd.Step | None
) -> Kernel:
    """Doc2Vec's, on chunks of whole documents. In any one chunk, a tag meets a word at most `pairs` times."""
    longest = int(max((words.stops - words.starts).max(), (tags.stops - tags.starts).max()))

    def train(table: Matrix, round: Round, copies: Copies) -> None:
        word_buffer, tag_buffer = np.zeros((2, longest + PADDING), np.int32)
        window_state = with_windows.thread_state(longest) if with_windows else None
        dbow_state = dbow.thread_state(pairs + PADDING) if dbow else None
        job = doc2vec.DocumentsJob(words, tags, word_buffer, tag_buffer, window_state, dbow_state)
        doc2vec.train(table, round, copies, job)

    return train


class CorpusChunks:
    """A `ChunkSource` whose chunks depend only on the corpus, the settings, the epoch and their numbers.

    Each epoch takes the corpus's pieces in another random order. For a cluster, it pickles.
    """

    def __init__(self, words: Selection, settings: Word2VecSettings, step: sgd.Step) -> None:
        self._words = words
        self._settings = settings
        self.step = step
        self.corpus = words.corpus
        self.layout = step.layout
        self.dim = settings.dim
        self.epochs = settings.epochs
        self._states = PerThread(step.thread_state)
        chances = np.zeros(words.rows[-1] + 1)
        chances[words.rows] = keep_probabilities(words.counts, settings.subsample)
        self._thresholds = keep_thresholds(chances)
        total = len(words.tokens)
        token_work = step.architecture.window.reach * settings.negatives * max(settings.dim, 100)
        longest = max(1, min(_MAX_CHUNK_TOKENS, _MAX_CHUNK_WORK // token_work))
        # A small corpus gets 128 chunks and a large one 1,200 or more, so that many threads end an epoch together.
        self.chunk_length = min(max(total // 128, 500), max(total // 1200, 12_000), longest)
        self.chunks = math.ceil(total / self.chunk_length)

    def __reduce__(self) -> tuple[Any, ...]:
        return CorpusChunks, (self._words, self._settings, self.step)

    def _decay(self, numbers: NDArray[np.int64]) -> word2vec.Decay:
        """Which group of words each of these chunks decays, if any. Each word takes one such step in an epoch."""
        words = len(self._words.counts)
        groups = max(words // _DECAYING_WORDS, _MIN_DECAYS)
        groups = min(groups, max(words // _MIN_DECAYING_WORDS, 1), self.chunks)
        group = numbers * groups // self.chunks
        group_before = (numbers - 1) * groups // self.chunks
        decays = (group != group_before) & (self._settings.weight_decay > 0)
        regions = sgd.region_of(self.layout["inputs"]), sgd.region_of(self.layout["contexts"])
        return word2vec.Decay(float(self._settings.weight_decay), regions, words, groups, np.where(decays, group, -1))

    @contextmanager
    def kernel(self, epoch: int, numbers: range) -> Iterator[Kernel]:
        settings = self._settings
        generator = np.random.default_rng([settings.seed, epoch + 1])
        own = np.arange(numbers.start, numbers.stop, numbers.step)
        subsampling_seed, seed = generator.integers(1 << 61, size=2).tolist()
        pieces = generator.permutation(self.chunks)[own]
        progress = (epoch * self.chunks + own) / (self.epochs * self.chunks)
        with tokens_of(self._words.text).stream() as tokens:
            chunks = word2vec.Chunks(
                tokens,
                Subsampler(self._thresholds, self._words.numbers, subsampling_seed),
                starts=pieces * self.chunk_length,
                stops=np.minimum((pieces + 1) * self.chunk_length, len(self._words.tokens)),
                rates=settings.learning_rate + (settings.min_learning_rate - settings.learning_rate) * progress,
                seeds=seed + (own << 20),
                kept=np.zeros(len(own), np.int64),
            )
            yield windows_kernel(chunks, self._states, self._decay(own))


def _tuning(settings: Word2VecSettings) -> defaults.Tuning:
    return defaults.TUNINGS["positions" if vars(settings).get("positions") else settings.method]


def _architecture(words: Selection, settings: Any) -> sgd.Architecture:
    longest = words.tokens.longest_document
    window = sgd.Window(settings.window, longest, settings.side, settings.shrink_window, not settings.share_negatives)
    max_pairs = sgd.max_pairs(settings.negatives if settings.loss == "negative" else 1)
    if settings.method == "skipgram":
        return sgd.SkipGram(window, words.document_length, max_pairs)
    max_weight = sgd.POSITION_WEIGHT_CAP if settings.positions else max_pairs
    return sgd.Cbow(window, words.document_length, max_weight, has_positions=settings.positions)


def make_step(words: Selection, settings: Word2VecSettings, start: Start) -> sgd.Step:
    """With hierarchical softmax, the region "contexts" holds the tree's nodes, which belong to no one word."""
    architecture = _architecture(words, settings)
    tuning = _tuning(settings)
    size = len(words.counts)
    positions = 2 * settings.window if vars(settings).get("positions") else 0
    layout = Layout({("positions",): positions, ("inputs", "contexts"): size})
    boost = settings.subsample, settings.rare_boost, tuning.max_boost(settings.learning_rate)
    if start.vocabulary.counts is None:
        boosts = rate_boosts(words.counts, *boost)
    else:  # The counts of earlier runs too say better which words are rare.
        boosts = rate_boosts(np.maximum(start.vocabulary.counts, 1), *boost)[start.rows]
    multipliers = layout.factors(**start.multipliers)
    multipliers[layout.part("inputs")] *= boosts
    noise = tree = None
    if settings.loss == "hierarchical":
        tree = sgd.HierarchicalSoftmax(layout["contexts"], huffman_tree(words.counts))
    else:
        multipliers[layout.part("contexts")] *= boosts
        probabilities = noise_distribution(words.counts, settings.noise_exponent)
        sharing = tuning.terms_per_draw(size), tuning.steps_per_draw(size)
        noise = sgd.NegativeSampling(layout["contexts"], probabilities, settings.negatives, architecture, *sharing)
    return sgd.Step(layout, settings.dim, multipliers, architecture, noise, tree, words.n_tokens < _SAMPLED_TOKENS)


def set_up(words: Selection, settings: Word2VecSettings, start: Start, cluster: Any, threads: int | None) -> Run:
    """`threads` is as the user gave it, since on a `cluster` the default is each worker's own."""
    if words.tokens.longest_document < 2:
        raise no_pairs_error()
    if settings.subwords and vocabulary_of(words).has_integers:
        raise InputTypeError("subwords are parts of strings, and this corpus holds integers; leave subwords out")
    start.count_pairs(words)
    step = make_step(words, settings, start)
    source = CorpusChunks(words, settings, step)
    scheduler: Scheduler
    if cluster is not None:
        scheduler = Cluster(source, cluster, threads, settings.deterministic)
    else:
        scheduler = (Deterministic if settings.deterministic else Hogwild)(source, thread_count())
    tuning = _tuning(settings)
    # Contexts start as a copy of the inputs. From zero, as in word2vec.c, they would give them no gradient at first.
    contexts = scheduler.table["contexts"] if step.noise and not isinstance(start, WarmStart) else None
    randomise(scheduler.table["inputs"], settings.seed, tuning.start_scale, copy=contexts)
    scheduler.table["positions"][:] = 1
    trainer = Trainer(scheduler, ("learning_rate", settings.learning_rate), step.untrained_loss)
    if settings.subwords:
        starts, buckets = ngram_rule(settings).of(vocabulary_of(words).array)
        trainer.ngrams = Ngrams(starts, buckets, scheduler.table, scheduler.pool, tuning.ngram_shrinkage)
        rounds = defaults.subword_rounds(words.n_tokens, len(words.counts), settings.epochs)
        trainer.period = math.ceil(source.chunks / rounds)
    return Run(trainer, words.n_tokens, "tokens", words.has_context(thread_count()))
