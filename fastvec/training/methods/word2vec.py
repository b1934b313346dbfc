"""Skip-gram and CBOW, which differ in how they make the hidden vector."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..._base.parallel import thread_count
from ...corpus.frequencies import noise_shares, rate_boosts
from ...corpus.huffman import huffman_tree
from ...corpus.selection import Selection
from ...counts.cells import no_pairs_error
from ...settings import CbowSettings, SkipgramSettings, Word2VecSettings
from ...vectors import Model
from .. import defaults
from ..chunks import CorpusChunks
from ..controls import Controls
from ..defaults import Tuning
from ..loop import Scheduled
from ..ngrams import Ngrams
from ..schedule import scheduler_for
from ..start import Start, ngram_rule
from ..step import Step
from ..step.examples import Context
from ..step.hidden import POSITION_MOVES, Hidden, MeanOfRows, OwnRow, most_pairs
from ..step.losses import HierarchicalSoftmax, NegativeSampling
from ..table import Layout, over_blocks, randomise
from .method import DESCENT_CONTROLS, Method, descend

# From the settings, the context and the documents' mean length.
Variant: TypeAlias = Callable[[Any, Context, float], tuple[Hidden, Tuning]]


def _pairs(settings: Word2VecSettings) -> float:
    return most_pairs(settings.negatives if settings.loss == "negative" else 1)


def skipgram(settings: SkipgramSettings, context: Context, document_length: float) -> tuple[Hidden, Tuning]:
    return OwnRow(context, _pairs(settings)), defaults.SKIPGRAM_TUNING


def cbow(settings: CbowSettings, context: Context, document_length: float) -> tuple[Hidden, Tuning]:
    if settings.positions:
        return MeanOfRows(context, document_length, POSITION_MOVES, has_positions=True), defaults.POSITIONS_TUNING
    return MeanOfRows(context, document_length, _pairs(settings)), defaults.CBOW_TUNING


def make_step(variant: Variant, words: Selection, settings: Word2VecSettings, start: Start) -> tuple[Step, Tuning]:
    """With hierarchical softmax, the region "contexts" holds the tree's nodes, which belong to no one word."""
    shape = settings.side, settings.shrink_window, not settings.share_negatives
    context, size = Context(settings.window, words.tokens.longest_document, *shape), len(words.counts)
    hidden, tuning = variant(settings, context, words.document_length)
    layout = Layout({("positions",): 2 * settings.window * bool(len(hidden.positions)), ("inputs", "contexts"): size})
    most_boost = tuning.most_boost(settings.learning_rate)
    boosts = rate_boosts(start.counts, settings.subsample, settings.rare_boost, most_boost)[start.rows]
    gains = layout.factors(**start.gains)
    gains[layout.part("inputs")] *= boosts
    if settings.loss == "hierarchical":
        tree = HierarchicalSoftmax(layout["contexts"], huffman_tree(words.counts))
        return Step(layout, gains, hidden, tree=tree, weight_decay=settings.weight_decay), tuning
    gains[layout.part("contexts")] *= boosts
    shares = noise_shares(words.counts, settings.noise_exponent)
    sharing = tuning.terms_a_draw(size), tuning.steps_a_draw(size)
    noise = NegativeSampling(layout["contexts"], shares, settings.negatives, hidden, *sharing)
    return Step(layout, gains, hidden, noise, weight_decay=settings.weight_decay), tuning


def _trainer(
    variant: Variant, words: Selection, settings: Word2VecSettings, controls: Controls, start: Start
) -> Scheduled:
    if words.tokens.longest_document < 2:
        raise no_pairs_error()
    if settings.subwords and words.vocabulary.has_integers:
        raise TypeError("subwords are parts of strings, and this corpus holds integers; leave subwords out")
    step, tuning = make_step(variant, words, settings, start)
    source = CorpusChunks(words, settings, step)
    scheduler = scheduler_for(source, controls.threads, settings.deterministic, controls.cluster)
    trainer = Scheduled(scheduler, words.n_tokens, step.untrained_loss)
    inputs, contexts, threads = trainer.table["inputs"], trainer.table["contexts"], thread_count(controls.threads)
    trainer.has_context = words.has_context(threads)
    randomise(inputs, settings.seed, tuning.start_scale, threads)
    trainer.table["positions"][:] = 1
    if step.noise and controls.init is None:  # From zero, contexts would give the inputs no gradient at first.
        # The two regions' rows alternate, so NumPy copies through a temporary array, which must stay small.
        over_blocks(lambda block: np.copyto(contexts[block], inputs[block]), inputs, threads)
    if settings.subwords:
        parts = ngram_rule(settings).of(words.vocabulary.array)
        trainer.ngrams = Ngrams(*parts, trainer.table, threads, tuning.ngram_caution)
        rounds = defaults.subword_rounds(words.n_tokens, len(words.counts), settings.epochs)
        trainer.round_chunks = math.ceil(source.chunks / rounds)
    return trainer


def _fit(variant: Variant, words: Selection, settings: Word2VecSettings, controls: Controls) -> Model:
    return descend(words, partial(_trainer, variant, words, settings, controls), settings, controls)


_CONTROLS = (*DESCENT_CONTROLS, "freeze", "cluster")
SKIPGRAM = Method(SkipgramSettings, defaults.skipgram, partial(_fit, skipgram), _CONTROLS)
CBOW = Method(CbowSettings, defaults.cbow, partial(_fit, cbow), _CONTROLS)
