"""gensim's `Word2Vec`, `FastText` and `Doc2Vec`, trained on fastvec's kernels."""

try:
    import gensim  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("fastvec.gensim needs gensim: pip install 'fastvec[gensim]'", name="gensim") from error

from .models import Doc2Vec, FastText, Word2Vec
from .swapping import install, uninstall

__all__ = ["Doc2Vec", "FastText", "Word2Vec", "install", "uninstall"]
