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
