"""Run a Python program, with `import fasttext` giving fastvec's."""

from .._base.programs import run
from . import install

if __name__ == "__main__":
    run("fastvec.fasttext", __doc__, install)
