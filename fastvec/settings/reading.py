"""The keywords of `Corpus.build`, which every call that takes raw text passes on."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, TypeAlias, TypedDict

Columns: TypeAlias = str | int | Sequence[str | int]  # A name, a position from 0, or a list of those.


class ReadingOptions(TypedDict, total=False):
    split: Annotated[str | None, "what a document is in a text file: a 'line', a 'paragraph' or the 'file'"]
    tokenizer: Annotated[
        str | Callable[[str], Iterable[str | int]] | None,
        "'words', 'whitespace', 'characters', a Tokenizer or a function",
    ]
    column: Annotated[Columns | None, "the name or position of a table's column of documents, or several to join"]
    group_by: Annotated[Columns | None, "columns, such as an order's id, whose rows make a document with an item a row"]
    source_format: Annotated[
        str | None, "the source's format, such as 'jsonl' or 'baskets'; 'text' takes it as it stands"
    ]
    encoding: Annotated[str | None, "the files' encoding, if not UTF-8"]
    errors: Annotated[str, "what to do with undecodable bytes, as for `open`"]


class AskingOptions(ReadingOptions, total=False):
    """The keywords of a call that answers for each of many texts."""

    threads: int | None
    progress: bool | None


READING_OPTIONS = tuple(ReadingOptions.__annotations__)
