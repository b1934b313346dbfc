"""Finding documents by their words and by their vectors."""

from .index import DocumentIndex

__all__ = ["DocumentIndex"]
