"""Word vectors on a CPU, fast: skip-gram, CBOW, GloVe and PPMI + SVD."""

from . import datasets, evaluate, plot
from ._version import __version__
from .comparison import compare
from .corpus import Corpus
from .counts import Cooccurrence, cooccurrence
from .model import Model, load
from .text.tokenizer import Tokenizer

# Bound here, after its module has loaded, so that `import fastvec.train` cannot put the module in the function's place.
from .train import train
from .vectors import Vectors

__all__ = [
    "Cooccurrence",
    "Corpus",
    "Model",
    "Tokenizer",
    "Vectors",
    "__version__",
    "compare",
    "cooccurrence",
    "datasets",
    "evaluate",
    "load",
    "plot",
    "train",
]
