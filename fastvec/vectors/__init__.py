"""Word vectors: the mapping, its queries and its files."""

from .blending import blend
from .model import Epoch, Model, as_vectors
from .space import Terms
from .vectors import NeighbourArrays, Vectors, space_of

__all__ = ["Epoch", "Model", "NeighbourArrays", "Terms", "Vectors", "as_vectors", "blend", "space_of"]
