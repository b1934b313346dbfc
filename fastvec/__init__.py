"""Word vectors on a CPU, fast: skip-gram, CBOW, GloVe and PPMI + SVD."""

from . import datasets, evaluate, plot
from ._base.results import Table
from ._base.shipped import outer_folders
from ._version import __version__
from .classify import Classifier, train_classifier
from .corpus import Corpus, Occurrence
from .corpus.walks import walks
from .counts import Cooccurrence, cooccurrence
from .evaluate.comparison import compare
from .explorer import explore
from .loading import load
from .pickles import restore as restore  # Only pickles call it, and by this name.
from .search import DocumentIndex
from .settings import Settings, TrainOptions
from .text.tokenizer import Tokenizer

# Bound here, after its module has loaded, so that `import fastvec.train` cannot put the module in the function's place.
from .train import train
from .vectors import Epoch, Model, NeighbourArrays, Vectors, blend

__all__ = [
    "Classifier",
    "Cooccurrence",
    "Corpus",
    "DocumentIndex",
    "Epoch",
    "Model",
    "NeighbourArrays",
    "Occurrence",
    "Settings",
    "Table",
    "Tokenizer",
    "TrainOptions",
    "Vectors",
    "__version__",
    "blend",
    "compare",
    "cooccurrence",
    "datasets",
    "evaluate",
    "explore",
    "load",
    "plot",
    "train",
    "train_classifier",
    "walks",
]

__path__ += outer_folders()
