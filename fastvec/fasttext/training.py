"""fastText's training, as settings of fastvec's own trainers."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.machine import require_memory
from .._base.notices import progress_bar
from .._base.parallel import ordered_map
from ..classify.fasttext_model import LINE_END, FastTextModel, Lines, joins_of, places_in
from ..classify.lessons import CACHE_BYTES, Diverged, Group, LabelledChunks, classes_of, follow
from ..corpus import Corpus
from ..corpus.frequencies import noise_shares
from ..corpus.huffman import Tree, tree_of
from ..corpus.places import Places
from ..kernels.features import Bags, Runs, count_repeats
from ..text.encoding import Encoded
from ..text.labels import Labels
from ..text.recipe import Recipe
from ..text.tokenizer import WHITESPACE
from ..train import train
from ..training.schedule import scheduler_for
from ..training.step.examples import Context
from ..training.step.hidden import MeanOfRows
from ..training.step.losses import HierarchicalSoftmax, NegativeSampling
from ..training.table import Matrix, randomise, usual_bound
from ..vectors import Vectors, load
from ..vectors.formats.fasttext_file import Head
from .arguments import Args, loss_name
from .text_files import dictionary_of, lines_of, tokens_in

_NOISE_EXPONENT = 0.5
_TOY = 1000  # Tokens. Subsampling could leave so short a text nothing to train on.


def _shows_progress(args: Args) -> bool | None:
    return None if args.verbose > 1 else False


def _report(head: Head, args: Args) -> None:
    if args.verbose > 0:
        sizes = f"Number of words:  {head.n_words}\nNumber of labels: {len(head.entries) - head.n_words}"
        print(f"Read {head.n_tokens // 10**6}M words\n{sizes}", file=sys.stderr)


def _pretrained(args: Args) -> Vectors | None:
    if not args.pretrainedVectors:
        return None
    if (vectors := load(args.pretrainedVectors)).dim != args.dim:
        raise ValueError(f"Dimension of pretrained vectors ({vectors.dim}) does not match dimension ({args.dim})!")
    return vectors


def _loss(head: Head, args: Args) -> Any:
    counts, region = head.counts[head.n_words :], range(head.output_rows)
    if args.loss == loss_name.ns:
        alone = MeanOfRows(Context(1, 2), 2, 1)  # Each hidden vector has one target, as in CBOW.
        shares = noise_shares(counts, _NOISE_EXPONENT)
        return NegativeSampling(region, shares, max(args.neg, 1), alone, terms_each=1, skips_targets=True)
    if args.loss == loss_name.hs:  # fastText numbers the nodes from the leaves up, and scores the other turn.
        nodes, lengths, turns = tree_of(joins_of(counts))
        return HierarchicalSoftmax(region, Tree(np.uint32(max(len(counts) - 2, 0)) - nodes, lengths, ~turns))
    return classes_of(np.zeros(len(counts)), 0, args.loss == loss_name.softmax, gain=1, steady=False)


def _trimmed(model: FastTextModel, lines: Lines) -> tuple[Bags, Labels]:
    """Each row once in its bag, which halves the work on a long text."""
    (rows, _, ends), (numbers, _, label_ends) = model.bags(lines)
    sizes, counts = np.diff(ends), np.empty(ends[-1], np.int32)
    count_repeats(Runs(rows, counts, ends), np.empty(8 * sizes.max() + 1, np.int32))
    weights = np.divide(counts[: ends[-1]], sizes.repeat(np.diff(ends)), dtype=np.float32)
    labels = Labels([], numbers[: label_ends[-1]].astype(np.int32), label_ends, np.diff(label_ends) == 0)
    return Bags(rows[: ends[-1]].copy(), weights, ends), labels


def learn(model: FastTextModel, lines: Lines, args: Args, start: Callable[[Matrix], None]) -> FastTextModel:
    """Train the model's rows that these lines use. `start` fills the words' rows, or all of a pruned model's."""
    head, generator = model.head, np.random.default_rng(args.seed)
    parts = Lines(lines.text, generator.permutation(lines.spans)).parts()
    # Words keep their rows. The buckets that occur follow, the commonest first, and the others share a row of zeros.
    fixed, groups, cached, size = head.input_rows if head.kept is not None else head.n_words, [], [], 0
    uses, numbers = np.zeros(head.input_rows, np.int64), np.arange(head.input_rows, dtype=np.uint32)

    def renumbered(bags: Bags) -> Bags:
        return bags._replace(rows=numbers.take(bags.rows, out=bags.rows, mode="clip"))

    def made_anew(part: Lines) -> Bags:
        return renumbered(_trimmed(model, part)[0])

    for part, (bags, labels) in zip(parts, ordered_map(partial(_trimmed, model), parts, args.threads), strict=True):
        if fixed < head.input_rows:
            np.add.at(uses, bags.rows, 1)
        size += len(bags.rows)
        if is_cached := 8 * size < CACHE_BYTES:
            cached.append(bags)
        source = partial(Bags, *bags) if is_cached else partial(made_anew, part)
        groups.append(Group(source, labels, np.where(labels.is_missing, 0.0, 1.0)))
    if not any(group.visits.any() for group in groups):
        raise ValueError("no line of the input has one of the model's labels; pass the file that it was trained on")
    used = fixed + np.flatnonzero(uses[fixed:])
    numbers[fixed:], count = fixed + len(used), fixed + len(used) + (fixed < head.input_rows)
    numbers[used[np.argsort(-uses[used], kind="stable")]] = np.arange(fixed, fixed + len(used))
    list(ordered_map(renumbered, cached if len(used) else [], args.threads))

    require_memory(4 * count * args.dim, f"{count:,} rows by {args.dim} dimensions", "lower bucket or dim")
    course = [groups[own] for _ in range(args.epoch) for own in generator.permutation(len(groups))]
    sizes = head.output_rows, count, args.dim
    # With no chunk length, threads copy no rows. Merging copies would damp the steps, and `lr` would mean less.
    chunks = LabelledChunks(
        _loss(head, args), *sizes, 0, args.seed, len(course), 0, draws_label=args.loss != loss_name.ova
    )
    table = (scheduler := scheduler_for(chunks, args.threads)).table
    scale = 1 / args.dim / usual_bound(args.dim)

    def attempt() -> None:
        table["labels"][:] = model.output
        randomise(table["inputs"][: fixed + len(used)], args.seed, scale, args.threads)
        start(table["inputs"][:fixed])
        with progress_bar(_shows_progress(args), "Training", len(course), "chunks") as bar:
            follow(scheduler, course, args.lr, 0, bar.update)

    try:
        attempt()
    except Diverged:  # Texts that step together can overshoot at a rate that fastText's single steps would bear.
        table.rows[:], chunks.batch = 0, 1
        attempt()
    places = model.places if head.kept is not None else numbers[head.n_words :].view(np.int32)
    return replace(model, rows=table.rows[table.layout.part("inputs")], places=places, output=table["labels"].copy())


def supervised(args: Args) -> FastTextModel:
    lines, vectors = lines_of(args.input, "training"), _pretrained(args)
    known = {} if vectors is None else {str(word).encode(): row for row, word in enumerate(vectors.words)}
    head = dictionary_of(lines, args, list(known))
    if not head.output_rows:
        raise ValueError(f"{args.input} has no labels that begin with {args.label!r}; check label and minCountLabel")
    _report(head, args)

    def start(rows: Matrix) -> None:
        if vectors is not None:
            theirs = np.array([known.get(word, -1) for word in head.entries[: head.n_words]])
            rows[theirs >= 0] = vectors.matrix[theirs[theirs >= 0]]

    output = np.zeros((head.output_rows, args.dim), np.float32)
    return learn(
        FastTextModel(head, output[:0], places_in(head), output, prefix=args.label.encode()), lines, args, start
    )


def _words(lines: Lines, args: Args) -> Iterator[Encoded]:
    """Each line's tokens but for its labels, and then "</s>"."""
    for words, ids, lengths, _ in tokens_in(lines, args.threads):
        is_other = pc.or_(pc.starts_with(words, args.label), pc.equal(words, LINE_END))
        is_word = ~is_other.to_numpy(zero_copy_only=False)[ids]
        ends = np.append(0, np.cumsum(is_word))[np.cumsum(lengths)]
        spelled = [
            *(word.decode("utf-8", "replace") for word in words.to_numpy(zero_copy_only=False)),
            LINE_END.decode(),
        ]
        ids = np.insert(ids[is_word], ends, len(words))
        yield Encoded(pa.array(spelled, pa.large_string()), ids, np.diff(ends, prepend=0) + 1)


def unsupervised(args: Args) -> FastTextModel:
    if args.loss not in (loss_name.ns, loss_name.hs):
        raise ValueError(f"word vectors are trained with loss='ns' or 'hs', and not with {args.loss.name!r}")
    lines, progress = lines_of(args.input, "training"), _shows_progress(args)
    corpus = Corpus._write(None, _words(lines, args), Places(), lambda: Recipe(WHITESPACE), progress)  # noqa: SLF001
    subsample = min(args.t, 1) if corpus.n_tokens > _TOY else 0
    options: Any = {"dim": args.dim, "window": args.ws, "epochs": args.epoch, "min_count": args.minCount}
    options |= {"learning_rate": args.lr, "min_learning_rate": 0, "subsample": subsample, "seed": args.seed}
    options |= {"combine": "input", "subtract_mean": False, "whiten": 0}
    options |= (
        {"loss": "hierarchical"}
        if args.loss == loss_name.hs
        else {"negatives": args.neg, "noise_exponent": _NOISE_EXPONENT}
    )
    if args.maxn >= max(args.minn, 1):
        options |= {"subwords": True, "min_ngram": max(args.minn, 1), "max_ngram": args.maxn, "buckets": args.bucket}
    model = train(corpus, args.model.name, threads=args.threads, progress=progress, init=_pretrained(args), **options)

    counts = np.array([max(corpus.count(word), 1) for word in model.words]) if model.counts is None else model.counts
    order, words, subwords = np.argsort(-counts, kind="stable"), model.vocabulary.array, model.subwords
    entries = words.cast(pa.large_binary()).take(order).to_pylist()
    _report(head := Head(args.for_file(), entries, counts[order], len(model), corpus.n_tokens), args)
    own = np.concatenate(list(subwords.own_rows(words, model.matrix))) if subwords else model.matrix
    rows = np.concatenate([own[order], np.zeros_like(own[:1]), *([subwords.matrix[:]] if subwords else [])])
    places = np.full(args.bucket, len(model), np.int32)
    if subwords:
        places[subwords.used] = np.arange(len(model) + 1, len(rows))
    return FastTextModel(head, rows, places, model.context_vectors[order], prefix=args.label.encode())
