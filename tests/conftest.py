import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastvec
from bench.synthetic import text_batches
from fastvec.training.table import aligned_rows

from .optional import (  # noqa: F401 (These are pytest's hooks.)
    pytest_pycollect_makemodule,
    pytest_report_header,
    pytest_runtest_call,
    pytest_runtest_setup,
)

ROOT = Path(__file__).parent.parent
TOPICS = 5
overwrites_a_map = pytest.mark.skipif(sys.platform == "win32", reason="only POSIX lets a mapped file be cut short")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="only POSIX forks")

# A shell starts a background job with Ctrl-C ignored, and the tests that send it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """60,000 tokens with five planted topics."""
    return fastvec.Corpus.build(text_batches(60_000, 400, TOPICS), tmp_path_factory.mktemp("corpus") / "corpus.parquet")


@pytest.fixture(scope="session")
def model(corpus):
    return fastvec.train(corpus, dim=20, epochs=10, threads=1)


_BLOCK_SIZES = {
    "file_bytes": "text.files.BLOCK_BYTES",
    "small_file_bytes": "text.files.SMALL_BYTES",
    "id_lines": "text.formats.tables._ID_LINES",
    "values": "_base.arrays.BLOCK_VALUES",
    "page_bytes": "_base.pages.PAGE_BYTES",
    "row_group_bytes": "_base.store.GROUP_BYTES",
    "checksum_bytes": "_base.checksum.BLOCK_BYTES",
    "scratch_bytes": "_base.arrays.IN_MEMORY_BYTES",
    "row_group_tokens": "corpus.tokens.GROUP_TOKENS",
    "context_tokens": "corpus.selection._BLOCK_TOKENS",
    "words_in_python": "corpus.vocabulary._MAX_IN_PYTHON",
    "counted_tokens": "corpus.pairs.PIECE_TOKENS",
    "files_a_sum": "corpus.pairs.FILES_PER_SUM",
    "csr_cells": "corpus.pairs.CSR_BLOCK_CELLS",
    "spill_bytes": "corpus.pairs._SPILL_MEMORY_BYTES",
    "neighbour_rows": "vectors.neighbours._TILE",
    "neighbour_queries": "vectors.neighbours._QUERIES",
    "int8_values": "vectors.int8._JOB_VALUES",
    "int8_by_numpy": "vectors.int8._VALUES_BY_NUMPY",
    "embedded_by_numpy": "vectors.embedding._LITTLE",
    "hashed_ngrams": "vectors.subwords._BLOCK_NGRAMS",
    "phrase_tokens": "corpus.pairs.GROUP_TOKENS",
    "glove_cells": "training.glove.BLOCK_CELLS",
    "glove_cells_a_thread": "training.glove._THREAD_CELLS",
    "ngram_rows": "training.subwords._JOB_ROWS",
    "cached_bag_bytes": "training.supervised.CACHE_BYTES",
    "features_a_thread": "classify.features._THREAD_KEYS",
    "counted_features": "classify.features._MAX_COUNTED",
    "analogy_rows": "evaluate.words._TILE",
    "shift_sums": "evaluate.change._MAX_SUMS",
    "shift_pairs": "evaluate.change._MAX_PAIRS",
    "recorded_bytes": "gensim.sentences._IN_MEMORY_BYTES",
    "gensim_jobs_a_round": "gensim.epochs._READ_JOBS",
    "gensim_jobs_a_thread": "gensim.epochs._MIN_JOBS_PER_THREAD",
}


@pytest.fixture
def block_sizes(monkeypatch):
    """Sets the sizes in which work is done, so that a small input crosses their bounds. No result may depend on one."""

    def set_sizes(**sizes):
        for name, size in sizes.items():
            monkeypatch.setattr(f"fastvec.{_BLOCK_SIZES[name]}", size)

    return set_sizes


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def random_rows(count, dim, seed=0, size=1.0):
    rows = aligned_rows(count, dim)
    rows[:, :dim] = np.random.default_rng(seed).normal(0, size / math.sqrt(dim), (count, dim))
    return rows


def python(code, *arguments, **options):
    """What a fresh interpreter prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **{"cwd": ROOT} | options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
