"""Run a Python program, with gensim's Word2Vec, FastText and Doc2Vec trained on fastvec's kernels."""

from .._base.programs import run
from . import install

if __name__ == "__main__":
    run("fastvec.gensim", __doc__, install)
