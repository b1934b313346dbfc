"""Doc2Vec. In PV-DBOW a tag predicts its document's words, and PV-DM is CBOW with the tags in every window.

Tokens and tags both come with -1 after each document.
"""

from typing import Any, NamedTuple

from . import losses, simd, tiles
from .hogwild import Copies, gather, round_kernel
from .jit import Array, inner, subroutine
from .losses import LOOKAHEAD, Batch, Noise
from .sampling import PADDING, Windows, subsample
from .tiles import BATCH, ROWS
from .word2vec import Cbow, Chunks, ThreadState, loss_weight_at, train_on_windows


@inner
def _end(items: Array, start: int) -> int:
    """Where the document that begins at `start` ends."""
    while items[start] >= 0:
        start += 1
    return start


@subroutine
def _give_tags(table: Array, copies: Copies, multipliers: Array, cbow: Cbow | None, tokens: Array, tags: Array) -> None:
    """Give each centre its document's tags."""
    if cbow is not None:
        own: Any = cbow.tags
        members = own.gathered.rows
        centre = count = start = first_tag = simd.imax(0)
        while start < len(tokens):
            stop = _end(tokens, start)
            size = _end(tags, first_tag) - first_tag
            tiles.copy(members, count, tags, first_tag, size)
            for _ in range(start, stop):
                own.left[centre] = count
                own.right[centre] = count + size
                centre += 1
            count += size
            start = stop + 1
            first_tag += size + 1
        for k in range(count, count + PADDING):
            members[k] = 0
        gather(table, copies, multipliers, own.region, members[: count + PADDING], own.gathered)


@inner
def deal(tokens: Array, tags: Array, run: int, state: ThreadState) -> tuple[int, int]:
    """Make each tag the centre of every `run` of its document's tokens. Returns how many centres and targets there are.

    The runs fill the batches' first lanes, then their second ones, and so on. So a batch has tags from far apart,
    which can share noise. The centres' windows follow each other in `state.words`.
    """
    inputs = state.inputs.rows
    left = state.left
    right = state.right
    runs = start = first_tag = simd.imax(0)
    while start < len(tokens):
        stop = _end(tokens, start)
        last_tag = _end(tags, first_tag)
        runs += (last_tag - first_tag) * ((stop - start + run - 1) // run)
        start = stop + 1
        first_tag = last_tag + 1
    centres = (runs + BATCH - 1) // BATCH * BATCH
    for k in range(centres + PADDING):
        inputs[k] = left[k] = right[k] = 0

    k = start = simd.imax(0)
    stop = _end(tokens, start)
    for tag in tags:
        if tag < 0:
            start = stop + 1
            stop = _end(tokens, start) if start < len(tokens) else start
            continue
        for first in range(start, stop, run):
            inputs[k] = tag
            left[k] = first
            right[k] = simd.imin(first + run, stop)
            k += BATCH if k + BATCH < centres else BATCH + 1 - centres

    targets = 0
    for k in range(centres):
        length = right[k] - left[k]
        tiles.copy(state.words, targets, tokens, left[k], length)
        left[k] = targets
        targets += length
        right[k] = targets
    for place in range(targets, targets + PADDING):
        state.words[place] = 0
    return centres, targets


@inner
def _name_upcoming(noise: Noise | None, upcoming: Array, start: int, count: int) -> None:
    if noise is not None:
        tiles.copy(upcoming, 0, noise.targets.rows, start, count)


@subroutine
def dbow_steps(table: Array, state: ThreadState, windows: Windows, rate: float) -> Any:
    """Each centre's input row predicts the targets that `deal` gave it. Returns the summed loss and their count."""
    inputs, multipliers = state.inputs
    work = state.work
    loss = pairs = 0.0
    for k in range(0, windows.centres, BATCH):
        start = simd.imax(windows.left[k])
        targets = windows.right[k + BATCH - 1] - start
        mass = tiles.full(0.0)
        for j in range(0, targets, ROWS):
            own = tiles.in_windows(tiles.full(1.0), start + j, windows.left, windows.right, k, BATCH)
            tiles.store(work.pairs, j, own)
            mass = mass + own
        batch = Batch(table, inputs[k:], rate, loss_weight_at(state, windows, k))
        named = simd.imax(targets - BATCH, 0)
        _name_upcoming(state.noise, work.upcoming, start + targets + LOOKAHEAD, named)
        loss += losses.predict(
            table, state.noise, state.paths, batch, work, start, targets, tiles.sum_rows(mass), named
        )
        tiles.add_to(table, inputs, multipliers, k, work.gradient)
        pairs += targets
    return loss, pairs


@inner
def _train_on_documents(
    table: Array,
    copies: Copies,
    with_windows: ThreadState | None,
    dbow: ThreadState | None,
    tokens: Array,
    tags: Array,
    chunks: Chunks,
    chunk: int,
) -> tuple[float, float]:
    loss = terms = 0.0
    if with_windows is not None:
        _give_tags(table, copies, with_windows.multipliers, with_windows.cbow, tokens, tags)
        loss, terms = train_on_windows(table, copies, with_windows, tokens, 0, len(tokens), chunks, chunk)
    if dbow is not None:
        centres, targets = deal(tokens, tags, dbow.shape.reach, dbow)
        gather(table, copies, dbow.multipliers, dbow.region, dbow.inputs.rows[: centres + PADDING], dbow.inputs)
        words = dbow.words[: targets + PADDING]
        seed = chunks.seeds[chunk] + (1 << 59)
        losses.prepare(table, copies, dbow.multipliers, dbow.noise, dbow.paths, words, centres, seed)
        windows = Windows(0, centres, dbow.left, dbow.right, seed >> 20)
        more_loss, more_terms = dbow_steps(table, dbow, windows, chunks.rates[chunk])
        loss += more_loss
        terms += more_terms
    return loss, terms


class Job(NamedTuple):
    """The chunks of the words and of their tags, a buffer for each, and the state for each kind of step."""

    words: Chunks
    tags: Chunks
    word_buffer: Array
    tag_buffer: Array
    with_windows: ThreadState | None
    dbow: ThreadState | None


@inner
def _subsample(chunks: Chunks, chunk: int, buffer: Array) -> int:
    return subsample(chunks.tokens, chunks.subsampler, chunks.starts[chunk], chunks.stops[chunk], buffer)


@inner
def _without_ends(items: Array) -> int:
    count = 0
    for item in items:
        count += item >= 0
    return count


@round_kernel
def train(table: Array, copies: Copies, job: Job, chunk: int) -> Any:
    words = job.word_buffer[: _subsample(job.words, chunk, job.word_buffer)]
    tags = job.tag_buffer[: _subsample(job.tags, chunk, job.tag_buffer)]
    result = _train_on_documents(table, copies, job.with_windows, job.dbow, words, tags, job.words, chunk)
    job.words.kept[chunk] = _without_ends(words)
    job.tags.kept[chunk] = _without_ends(tags)
    return result
