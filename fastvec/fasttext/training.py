"""fastText's training: its text files, its dictionary, and its arguments as settings of our trainers."""

import codecs
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base import atomic
from .._base.arrays import Matrix, slices, spans
from .._base.checks import InputError
from .._base.machine import require_memory
from .._base.notices import progress_bar, warn
from .._base.threads import ordered_map, running
from ..corpus.corpus import Corpus, from_encoded
from ..corpus.frequencies import Tree, noise_distribution, tree_of
from ..corpus.vocabulary import vocabulary_of
from ..kernels.classifier import Examples
from ..kernels.fasttext import SPACES
from ..kernels.features import Bags, KeyLists, count_repeats
from ..text import files
from ..text.encoding import MAX_TOKEN_BYTES, Encoded, pieces_of
from ..text.recipe import Recipe
from ..text.tokenizer import WHITESPACE
from ..train import train
from ..training import sgd
from ..training.loop import Diverged
from ..training.supervised import BagStep, Dataset, FullSoftmax, Supervised, examples_of
from ..training.table import randomise, usual_bound
from ..vectors import Model, Vectors, formats
from ..vectors.fasttext.file import Header
from ..vectors.fasttext.model import LINE_END, TOKEN, FastTextModel, Lines, joins_of, places_in
from .arguments import Args, loss_name

_WRITTEN_END = re.compile(rb"</s>(?<![^\0\s]</s>)(?![^\0\s])")
_BLOCK_BYTES = files.BLOCK_BYTES // 2
_NOISE_EXPONENT = 0.5
# Above the first rate, steps on several centres at once overshoot. Above the second, so do skip-gram's single steps.
_MAX_BATCHED_RATE = 0.1
_MAX_RATE = 0.2
_MAX_HALVINGS = 4
_LABELS_PER_INPUT = 2
_CACHE_BYTES = 1 << 20
_TOY = 1000  # Tokens. Subsampling could leave so short a text nothing to train on.

Tally: TypeAlias = tuple[pa.Array, NDArray[np.int64]]  # Tokens, and their counts.


# Text files and the dictionary


def lines_in(content: Any) -> Lines:
    """A line ends at a line feed or after "</s>". The last needs neither, and a byte-order mark is left out."""
    text = np.frombuffer(content, np.uint8)
    start = len(codecs.BOM_UTF8) * (content[:3] == codecs.BOM_UTF8)
    blocks = slices(len(text), _BLOCK_BYTES)
    feeds = (block.start + 1 + np.flatnonzero(text[block] == ord("\n")) for block in blocks)
    written = [found.end() for found in _WRITTEN_END.finditer(content)]
    ends = np.unique(np.concatenate([[start, len(text), *written], *feeds], dtype=np.int64))
    return Lines(text, np.column_stack([ends[:-1], ends[1:]]))


def lines_of(name: Any, purpose: str) -> Lines:
    """A plain file is mapped, so it need not fit in memory."""
    path = Path(name).expanduser()
    try:
        if files.plain_size(path):
            content: Any = atomic.mapped(path)
        else:
            content = b"\n".join(b"".join(file.blocks()) for file in files.unpack(path))
    except OSError as error:
        raise InputError(f"{name} cannot be opened for {purpose}! ({error.strerror})") from None
    if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise InputError(f"{name} is UTF-16; save it as UTF-8")
    if content.find(b"\n") < 0 and content.find(b"\r") >= 0:  # Old Macs end lines with a carriage return alone.
        content = bytes(content).replace(b"\r", b"\n")
    if purpose == "training" and not TOKEN.search(content):
        raise InputError(f"{name} is empty")
    return lines_in(content)


def _pieces(lines: Lines) -> Encoded:
    ends = pa.py_buffer(np.append(lines.spans[0, 0], lines.spans[:, 1]))
    texts = pa.Array.from_buffers(pa.large_binary(), len(lines.spans), [None, ends, pa.py_buffer(lines.text)])
    found = pieces_of(texts, SPACES)
    return found._replace(words=found.words.view(pa.large_binary()))


def tokens_in(lines: Lines, threads: int) -> Iterator[Encoded]:
    """The tokens as bytes, a block of lines at a time."""
    cuts = spans(lines.spans[:, 1] - lines.spans[:, 0], _BLOCK_BYTES) if len(lines.spans) else []
    return ordered_map(_pieces, (Lines(lines.text, lines.spans[slice(*cut)]) for cut in cuts), threads)


def _added_up(tallies: list[Tally]) -> Tally:
    words, counts = zip(*tallies, strict=True)
    encoded = pa.concat_arrays(words).dictionary_encode()
    return encoded.dictionary, np.bincount(encoded.indices, np.concatenate(counts)).astype(np.int64)


def dictionary_of(lines: Lines, args: Args, more_words: list[bytes]) -> Header:
    """Words and then labels, each from the commonest on. `more_words` are kept however rare they are."""
    tallies = [(pa.array([LINE_END], pa.large_binary()), np.zeros(1, np.int64))]
    for words, ids, _, _ in tokens_in(lines, args.threads):
        tallies.append((words, np.bincount(ids, minlength=len(words))))
        if sum(len(own) for own, _ in tallies) > max(1 << 22, 4 * len(tallies[0][0])):
            tallies = [_added_up(tallies)]
    words, counts = _added_up(tallies)
    counts[0] = len(lines.spans)  # Each line has one "</s>", written or not.
    n_tokens = int(counts.sum())
    is_label = pc.starts_with(words, args.label).to_numpy(zero_copy_only=False)
    is_kept = counts >= np.where(is_label, args.minCountLabel, max(args.minCount, 1))
    more = pa.array(more_words, pa.large_binary()), np.ones(len(more_words), np.int64)
    words, counts = _added_up([(words.filter(is_kept), counts[is_kept]), more])
    is_label = pc.starts_with(words, args.label).to_numpy(zero_copy_only=False)
    order = np.lexsort([-counts, is_label])
    n_words = int(np.count_nonzero(~is_label))
    if not n_words:
        raise InputError("Empty vocabulary. Try a smaller -minCount value.")
    entries = words.take(order).to_numpy(zero_copy_only=False).tolist()
    if max(map(len, entries)) > MAX_TOKEN_BYTES:
        raise InputError(f"a token of {args.input} is over {MAX_TOKEN_BYTES:,} bytes long; remove it")
    spaced = [label.decode(errors="replace") for label in entries[n_words:] if "\xa0".encode() in label]
    if spaced:
        warn(f"a no-break space does not end a label, so {spaced[0]!r} is one; use a plain space")
    return Header(args.for_file(), entries, counts[order], n_words, n_tokens)


# Training


def _shows_progress(args: Args) -> bool | None:
    return None if args.verbose > 1 else False


def _report(header: Header, args: Args) -> None:
    if args.verbose > 0:
        sizes = f"Number of words:  {header.n_words}\nNumber of labels: {len(header.entries) - header.n_words}"
        print(f"Read {header.n_tokens // 10**6}M words\n{sizes}", file=sys.stderr)


def _pretrained(args: Args) -> tuple[dict[bytes, int], Matrix]:
    """Each word's row, and the matrix. As in fastText, words are bytes, and the header's count of rows may be wrong."""
    if not args.pretrainedVectors:
        return {}, np.empty((0, args.dim), np.float32)
    request = formats.LoadOptions(errors="surrogateescape", checks_row_count=False)
    words, matrix = formats.read_rows(Path(args.pretrainedVectors).expanduser(), request)
    if matrix.shape[1] != args.dim:
        raise InputError(f"Dimension of pretrained vectors ({matrix.shape[1]}) does not match dimension ({args.dim})!")
    return {str(word).encode("utf-8", "surrogateescape"): row for row, word in enumerate(words)}, matrix


def _loss(header: Header, args: Args) -> FullSoftmax | sgd.NegativeSampling | sgd.HierarchicalSoftmax:
    counts = header.counts[header.n_words :]
    rows = range(header.output_rows)
    if args.loss == loss_name.ns:
        one_target = sgd.Cbow(sgd.Window(1, 2), 2, 1)  # Each hidden vector has one target, as in CBOW.
        shares = noise_distribution(counts, _NOISE_EXPONENT)
        return sgd.NegativeSampling(rows, shares, max(args.neg, 1), one_target, terms_per_draw=1, skips_targets=True)
    if args.loss == loss_name.hs:  # fastText numbers the nodes from the leaves up, and scores the other turn.
        nodes, lengths, turns = tree_of(joins_of(counts))
        return sgd.HierarchicalSoftmax(rows, Tree(np.uint32(max(len(counts) - 2, 0)) - nodes, lengths, ~turns))
    return FullSoftmax(np.zeros(len(counts)), 0, args.loss == loss_name.softmax, multiplier=1, normalised=False)


def _examples(model: FastTextModel, lines: Lines) -> Examples:
    """Each row is once in its bag, which halves the work on a long text. A line without a label is never visited."""
    (rows, _, ends), (labels, _, label_ends) = model.bags(lines)
    sizes = np.diff(ends)
    counts = np.empty(ends[-1], np.int32)
    count_repeats(KeyLists(rows, counts, ends), np.empty(8 * sizes.max() + 1, np.int32))
    weights = np.divide(counts[: ends[-1]], sizes.repeat(np.diff(ends)), dtype=np.float32)
    bags = Bags(rows[: ends[-1]].copy(), weights, ends)
    return examples_of(bags, labels[: label_ends[-1]].astype(np.int32), label_ends, np.diff(label_ends) > 0)


def _threads(dataset: Dataset[Lines], header: Header, args: Args) -> int:
    """With short texts and many labels, a step mostly writes the labels' rows. While those fit in one core's cache,
    passing them between cores takes several times as long as the work that a second core would take over.
    """
    writes_every_label = args.loss in (loss_name.softmax, loss_name.ova)
    has_many_labels = header.output_rows > _LABELS_PER_INPUT * dataset.entries / dataset.visits
    fits_in_cache = 4 * header.output_rows * args.dim < _CACHE_BYTES
    return 1 if writes_every_label and has_many_labels and fits_in_cache else args.threads


def learn(model: FastTextModel, lines: Lines, args: Args, start: Callable[[Matrix], None]) -> FastTextModel:
    """Train the model's rows that these lines use. `start` fills the words' rows, or all of a pruned model's."""
    header = model.header
    generator = np.random.default_rng(args.seed)
    parts = Lines(lines.text, generator.permutation(lines.spans)).parts()
    dataset = Dataset(parts, partial(_examples, model), header.input_rows, args.threads)
    if not dataset.visits:
        raise InputError("no line of the input has one of the model's labels; pass the file that it was trained on")

    # Words keep their rows. The buckets that occur follow, the weightiest first, and the others share a row of zeros.
    fixed = header.input_rows if header.kept is not None else header.n_words
    used = fixed + np.flatnonzero(dataset.squares[fixed:])
    trained = fixed + len(used)
    numbers = np.arange(header.input_rows, dtype=np.uint32)
    numbers[fixed:] = trained
    numbers[used[np.argsort(-dataset.squares[used], kind="stable")]] = np.arange(fixed, trained)
    count = trained + (fixed < header.input_rows)
    if fixed < header.input_rows:
        dataset.edit(lambda bags: numbers.take(bags.rows, out=bags.rows, mode="clip"))

    require_memory(4 * count * args.dim, f"{count:,} rows by {args.dim} dimensions", "lower bucket or dim")
    schedule = [part for _ in range(args.epoch) for part in generator.permutation(len(parts)).tolist()]
    step = BagStep(_loss(header, args), header.output_rows, count, args.dim, draws_label=args.loss != loss_name.ova)
    # Merging private copies of rows would damp the steps, and `lr` would mean less than it does in fastText.
    trainer = Supervised(
        dataset, step, max(args.epoch, 1), args.seed, _threads(dataset, header, args), has_hot_rows=False
    )
    table = trainer.table

    def attempt() -> None:
        table["labels"][:] = model.output
        randomise(table["inputs"][:trained], args.seed, 1 / args.dim / usual_bound(args.dim), args.threads)
        start(table["inputs"][:fixed])
        with progress_bar(_shows_progress(args), "Training", len(schedule), "chunks") as bar:
            trainer.learn(schedule, args.lr, bar.update)

    with closing(trainer):
        # Texts that step together can overshoot at a rate that fastText's single steps would bear.
        for batch in (step.batch, 1):
            step.batch = batch
            with suppress(Diverged):
                attempt()
                break
            table.rows[:] = 0
        else:
            raise Diverged(f"training diverged; lower lr, which is {args.lr:g}")
    places = model.places if header.kept is not None else numbers[header.n_words :].view(np.int32)
    return replace(model, rows=table.rows[table.layout.part("inputs")], places=places, output=table["labels"].copy())


def supervised(args: Args) -> FastTextModel:
    lines = lines_of(args.input, "training")
    known, pretrained = _pretrained(args)
    header = dictionary_of(lines, args, list(known))
    if not header.output_rows:
        raise InputError(f"{args.input} has no labels that begin with {args.label!r}; check label and minCountLabel")
    _report(header, args)

    def start(rows: Matrix) -> None:
        if known:
            theirs = np.array([known.get(word, -1) for word in header.entries[: header.n_words]])
            rows[theirs >= 0] = pretrained[theirs[theirs >= 0]]

    output = np.zeros((header.output_rows, args.dim), np.float32)
    untrained = FastTextModel(header, output[:0], places_in(header), output, prefix=args.label.encode())
    return learn(untrained, lines, args, start)


def _words(lines: Lines, args: Args) -> Iterator[Encoded]:
    """Each line's tokens but for its labels, and then "</s>"."""
    for words, ids, lengths, _ in tokens_in(lines, args.threads):
        is_other = pc.or_(pc.starts_with(words, args.label), pc.equal(words, LINE_END))
        is_word = ~is_other.to_numpy(zero_copy_only=False)[ids]
        ends = np.append(0, np.cumsum(is_word))[np.cumsum(lengths)]
        spelled = [word.decode("utf-8", "replace") for word in (*words.to_numpy(zero_copy_only=False), LINE_END)]
        ids = np.insert(ids[is_word], ends, len(words))
        yield Encoded(pa.array(spelled, pa.large_string()), ids, np.diff(ends, prepend=0) + 1)


def _settings(args: Args, n_tokens: int) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "dim": args.dim,
        "window": args.ws,
        "epochs": args.epoch,
        "min_count": args.minCount,
        "min_learning_rate": 0,
        "subsample": min(args.t, 1) if n_tokens > _TOY else 0,
        "seed": args.seed,
        "combine": "input",
        "subtract_mean": False,
        "whiten": 0,
    }
    if args.loss == loss_name.hs:
        settings.update(loss="hierarchical")
    else:
        settings.update(negatives=args.neg, noise_exponent=_NOISE_EXPONENT)
        settings.update(share_negatives=args.lr <= _MAX_BATCHED_RATE)
    if args.maxn >= max(args.minn, 1):
        settings.update(subwords=True, min_ngram=max(args.minn, 1), max_ngram=args.maxn, buckets=args.bucket)
    return settings


def _word_vectors(corpus: Corpus, args: Args) -> Model:
    """Trained at `lr`, or at a lower rate where that would overshoot."""
    known, pretrained = _pretrained(args)
    rows_of_words = {word.decode("utf-8", "replace"): row for word, row in known.items()}
    init = Vectors(rows_of_words, pretrained[list(rows_of_words.values())]) if known else None
    options = _settings(args, corpus.n_tokens)
    options.update(threads=args.threads, progress=_shows_progress(args), init=init)
    rate = min(args.lr, _MAX_RATE if args.loss == loss_name.ns else _MAX_BATCHED_RATE)
    for _ in range(_MAX_HALVINGS):
        try:
            model = train(corpus, args.model.name, learning_rate=rate, **options)
        except Diverged:
            rate /= 2
            continue
        if rate < args.lr:
            warn(f"lr={args.lr:g} would overshoot, so the vectors were trained at lr={rate:g}")
        return model
    raise Diverged(f"training diverged, even at lr={2 * rate:g}; lower lr, or leave out pretrainedVectors")


def unsupervised(args: Args) -> FastTextModel:
    if args.loss not in (loss_name.ns, loss_name.hs):
        raise InputError(f"word vectors are trained with loss='ns' or 'hs', and not with {args.loss.name!r}")
    lines = lines_of(args.input, "training")
    with running(args.threads, _shows_progress(args)):
        corpus = from_encoded(_words(lines, args), Recipe(WHITESPACE))
    model = _word_vectors(corpus, args)

    counts = np.array([max(corpus.count(word), 1) for word in model.words]) if model.counts is None else model.counts
    order = np.argsort(-counts, kind="stable")
    words = vocabulary_of(model).array
    subwords = model.subwords
    entries = words.cast(pa.large_binary()).take(order).to_pylist()
    header = Header(args.for_file(), entries, counts[order], len(model), corpus.n_tokens)
    _report(header, args)
    own = np.concatenate(list(subwords.own_rows(words, model.matrix))) if subwords else model.matrix
    rows = np.concatenate([own[order], np.zeros_like(own[:1]), *([subwords.matrix[:]] if subwords else [])])
    places = np.full(args.bucket, len(model), np.int32)
    if subwords:
        places[subwords.used] = np.arange(len(model) + 1, len(rows))
    return FastTextModel(header, rows, places, model.context_vectors[order], prefix=args.label.encode())
