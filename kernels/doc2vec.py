"""Doc2Vec's PV-DBOW, in which a tag predicts its document's words. PV-DM is `word2vec.cbow` with tags."""

from . import simd, tiles
from .jit import Array, in_place_kernel
from .losses import LOOKAHEAD, Noise, Paths, Work, hierarchical_softmax, negative_sampling
from .sampling import Picks, Windows
from .tiles import BATCH, ROWS


@in_place_kernel
def deal(
    tokens: Array, starts: Array, stops: Array, tags: Array, run: int, inputs: Array, targets: Array, windows: Windows
) -> None:
    """Tag t is to predict tokens[starts[t] : stops[t]]. Make it the centre of each `run` of them.

    The runs fill the batches' first lanes, then their second ones, and so on. So a batch has tags from far apart,
    which can share noise. The centres' windows follow each other in `targets`, and must be empty to begin with.
    """
    left, right = windows.left, windows.right
    k = place = 0
    for t in range(len(tags)):
        for start in range(starts[t], stops[t], run):
            inputs[k], left[k], right[k] = tags[t], start, simd.least(start + run, stops[t])
            k += BATCH if k + BATCH < windows.centres else BATCH + 1 - windows.centres
    for k in range(windows.centres):
        length = right[k] - left[k]
        tiles.copy(targets, place, tokens, left[k], length)
        left[k], right[k] = place, place + length
        place += length


@in_place_kernel
def dbow(
    table: Array, picks: Picks, windows: Windows, noise: Noise | None, paths: Paths | None, work: Work, rate: float
) -> tuple[float, float]:
    """Each centre's input row predicts the targets that `deal` gave it. Returns the summed loss and their count."""
    inputs, gains = picks
    loss = pairs = 0.0
    used = simd.most(0)  # For a plain 0, Numba would work out the types of each call a second time.
    for k in range(0, windows.centres, BATCH):
        start, mass = simd.most(windows.left[k]), tiles.full(0.0)
        targets = windows.right[k + BATCH - 1] - start
        for j in range(0, targets, ROWS):
            own = tiles.in_windows(tiles.full(1.0), start + j, windows.left, windows.right, k, BATCH)
            tiles.store(work.pairs, j, own)
            mass = mass + own
        tiles.take(work.hidden, table, inputs, k)
        tiles.clear(work.change)
        if paths is not None:
            loss += hierarchical_softmax(table, paths, work, start, targets, rate)
        if noise is not None:
            named = simd.most(targets - BATCH, 0)
            tiles.copy(work.upcoming, 0, noise.targets, start + targets + LOOKAHEAD, named)
            more, used = negative_sampling(table, noise, work, start, targets, tiles.sum_rows(mass), used, named, rate)
            loss += more
        tiles.add_to(table, inputs, gains, k, work.change)
        pairs += targets
    return loss, pairs
