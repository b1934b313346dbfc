"""From a file of generated text to saved vectors, with the time and private memory of each step. Linux only."""

import argparse
import re
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastvec
from fastvec.corpus import pairs
from fastvec.kernels.llvm import padded

from .setting import timed, warm_up
from .synthetic import text_batches, topic_score


def private_bytes() -> int:
    """Resident memory that no file backs."""
    return 1024 * int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def measure(step: str, tokens: int, function: Callable[[], Any]) -> Any:
    peak, finished = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not finished.wait(0.02):
            peak = max(peak, private_bytes())

    threading.Thread(target=watch, daemon=True).start()
    started = time.process_time()
    run = timed(function)
    busy = time.process_time() - started
    finished.set()
    print(
        f"{step}: {run.seconds:.1f} s, {run.seconds / tokens * 1e9:.1f} ns a token,",
        f"{busy / tokens * 1e9:.1f} ns of CPU time, peak {peak / 1e9:.2f} GB,",
        run.result,
        flush=True,
    )
    return run.result


def generated(folder: Path, tokens: int, words: int) -> Path:
    path = folder / f"{tokens}-tokens-of-{words}-words.txt"
    if not path.exists():
        with path.with_suffix(".part").open("w") as file:
            for batch in text_batches(tokens, words):
                print(*batch["text"].to_pylist(), sep="\n", file=file)
        path.with_suffix(".part").rename(path)
    return path


def walk(edges: int, sizes: list[int]) -> None:
    """On a graph with a node for every ten edges, and a few nodes with very many."""
    nodes = edges // 10
    ends = (nodes * np.random.default_rng(0).random((edges, 2)) ** [1, 3]).astype(np.int32)
    fastvec.walks(ends[:9])
    for p, q in ((1, 1), (0.25, 4)):
        for steps in sizes:
            walks = partial(fastvec.walks, ends, length=80, per_node=max(round(steps / (80 * nodes)), 1), p=p, q=q)
            measure(f"walks at p={p}, q={q}", steps, walks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", type=float, nargs="+", help="such as 1e8 1e9")
    parser.add_argument("--words", type=int, default=2_000_000)
    parser.add_argument(
        "--glove-words", type=int, default=0, help="also count this many words to a file, and train GloVe on it"
    )
    parser.add_argument("--window", type=int, default=2, help="for that count")
    parser.add_argument("--piece-tokens", type=float, default=pairs.PIECE_TOKENS, help="counting's memory budget")
    parser.add_argument("--only-count", action="store_true", help="train nothing")
    parser.add_argument("--texts", type=Path, help="a folder that keeps the generated text for later runs")
    parser.add_argument("--edges", type=float, help="take so many steps on a generated graph of this size instead")
    options = parser.parse_args()
    if options.edges:
        walk(int(options.edges), list(map(int, options.tokens)))
        return
    if not options.only_count:
        warm_up()
    pairs.PIECE_TOKENS = 10  # So that the kernel which adds pieces up is loaded too.
    fastvec.cooccurrence(["a few words"] * 5000)
    pairs.PIECE_TOKENS = int(options.piece_tokens)
    for tokens in map(int, options.tokens):
        with tempfile.TemporaryDirectory() as folder:
            text = generated(options.texts or Path(folder), tokens, options.words)
            build = partial(fastvec.Corpus.build, text, Path(folder, "corpus.parquet"))
            corpus = measure(f"build from {text.stat().st_size / 1e9:.1f} GB", tokens, build)
            if not options.only_count:
                train = partial(fastvec.train, corpus, epochs=1, min_count=1, subsample=1e-4)
                model = measure("one epoch", tokens, train)
                print(
                    f"  tables {8 * len(model) * padded(model.dim) / 1e9:.2f} GB,",
                    f"topic score {topic_score(model):.2f} (chance 0.05)",
                )
                measure("save", tokens, partial(model.save, Path(folder, "vectors.parquet")))
                del model
            if options.glove_words or options.only_count:
                kept = {"min_count": 1, "max_vocab": options.glove_words or None}
                count = partial(fastvec.cooccurrence, corpus, options.window, **kept)
                counts = measure("count to a file", tokens, partial(count, path=Path(folder, "counts.parquet")))
            if options.glove_words and not options.only_count:
                model = measure("one GloVe epoch", tokens, partial(fastvec.train, counts, "glove", epochs=1))
                print(f"  topic score {topic_score(model):.2f}")


if __name__ == "__main__":
    main()
