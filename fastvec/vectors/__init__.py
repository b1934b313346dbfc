"""Word vectors: the mapping, its queries and its files."""

from .model import Epoch, Model, load
from .queries import Terms
from .vectors import Vectors

__all__ = ["Epoch", "Model", "Terms", "Vectors", "load"]
