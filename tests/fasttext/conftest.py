import pytest

from ..classify.conftest import tickets

LINES = [
    "",
    "  ",
    "é 中文 😀 naïve",
    "__label__label1 __label__new a\tb\0c\x1cd\xa0e",
    "ltqklo </s> tofqwz",
    *tickets(40, seed=9)[0],
]
SMALL = {"dim": 11, "bucket": 3000, "minn": 1, "maxn": 3, "wordNgrams": 3, "epoch": 20, "lr": 0.5, "verbose": 0}


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A training file and a test file of 9 labels. Some lines have two, and a word that is not ASCII."""
    paths = [tmp_path_factory.mktemp("fasttext") / name for name in ("train.txt", "test.txt")]
    for seed, path in enumerate(paths):
        rows = enumerate(zip(*tickets(1500, 8, seed, telling=0.4), strict=True))
        lines = (f"__label__{label} {text}{' __label__中 naïve' * (k % 9 == 0)}\n" for k, (text, label) in rows)
        path.write_text("".join(lines), "utf-8", newline="\n")
    return list(map(str, paths))
