"""A frozen description of how to read a source."""

import numbers
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from .._base.checks import InputError, InputTypeError, check_decoding, one_of, suggestion
from ..settings import READING_OPTIONS, SPLITS, ReadingSettings
from . import formats
from .batches import REVISION
from .columns import Column
from .recipe import DocumentType, Recipe
from .tokenizer import Tokenizer, Word, resolve

_UNDECIDED = Recipe(Tokenizer())
_KEYWORDS = frozenset([*READING_OPTIONS, "threads", "progress"])


def columns_in(option: str, given: Any) -> tuple[Column, ...]:
    """An option that takes a name, a position or a list of those."""
    if given is None:
        return ()
    listed = given.tolist() if hasattr(given, "tolist") else given
    columns = tuple(listed) if isinstance(listed, list | tuple | range) else (listed,)
    are_columns = all(isinstance(each, str | numbers.Integral) and not isinstance(each, bool) for each in columns)
    if not (columns and are_columns):
        raise InputTypeError(
            f"{option} must be a column's name, its position from 0, or a list of those, not {given!r}"
        )
    if len(set(columns)) < len(columns):
        raise InputError(f"{option} has a column twice in {list(columns)}; name each once")
    return tuple(each if isinstance(each, str) else int(each) for each in columns)


@dataclass(frozen=True, init=False)
class Reading(ReadingSettings):
    """The user's options, once they are checked, and then what the job that reads needs."""

    column: tuple[Column, ...] = ()
    group_by: tuple[Column, ...] = ()
    order_by: tuple[Column, ...] = ()

    # The recipe of an earlier corpus, whose choices hold here too unless an option says otherwise, and its words.
    like: Recipe | None = None
    known: Container[Word] = ()
    # Columns whose cells come with the documents, such as labels or ids.
    other_columns: tuple[Column, ...] = ()
    # Whether the documents are to be learned from. Otherwise each is a question, and is taken more literally.
    for_corpus: bool = False
    # Whether blank lines at a file's end are documents too, since each document has a label or gets an answer.
    keeps_empty: bool = False
    # Whether a long document may be divided between batches.
    in_pieces: bool = False
    # A classifier reads a file's line as it reads a table's cell, and never sees fastText's labels in either.
    for_classifier: bool = False
    # Whether those labels come as a column, and blank lines are no documents.
    has_marked_labels: bool = False
    # Whether an item counts as often as it stands in a basket.
    keeps_repeats: bool = False
    # Which release's rules apply. Stored corpora and checkpoints keep their own; see `REVISION`.
    revision: int = REVISION

    def __init__(self, **given: Any) -> None:
        """The class has the defaults. Setting each field would add a twentieth to the answer for one text."""
        vars(self).update(given)

    @classmethod
    def of(cls, options: Mapping[str, Any], **needs: Any) -> Self:
        """From a user's options, among which None stands for one that was left out."""
        for name in options.keys() - _KEYWORDS:
            raise InputTypeError(f"there is no option {name!r} for reading documents{suggestion(name, _KEYWORDS)}")
        given = {name: value for name, value in options.items() if value is not None and name in READING_OPTIONS}
        if not given:
            return cls(**needs)
        for name in given.keys() & {"column", "group_by", "order_by"}:
            given[name] = columns_in(name, given[name])
        if "split" in given:
            one_of("split", given["split"], SPLITS)
        if "source_format" in given:
            given["source_format"] = formats.named(given["source_format"])
        if "encoding" in given or "errors" in given:
            check_decoding(given.get("encoding", "utf-8"), given.get("errors", "strict"))
        if "order_by" in given and "group_by" not in given:
            raise InputError("order_by= sorts the rows of each group, so it needs group_by= too, such as a user's id")
        if "group_by" in given:
            if given.get("tokenizer") not in (None, "words", "whitespace"):
                raise InputError("with group_by= each cell is one token, so tokenizer= does not apply; leave it out")
            if needs.get("for_corpus"):
                needs["like"] = None
        return cls(**given, **needs)

    @property
    def detects(self) -> bool:
        """Whether anything may be chosen from the source's content."""
        return self.revision > 1

    @property
    def wants_table(self) -> bool:
        return bool(self.column or self.group_by or self.other_columns)

    @property
    def document_type(self) -> DocumentType | None:
        """If the options say it."""
        if self.order_by or self.source_format == "sequences":
            return "sequences"
        return "baskets" if self.source_format == "baskets" or (self.group_by and self.detects) else None

    @property
    def is_inherited(self) -> bool:
        return self.like is not None and self.tokenizer is None

    def recipe(self) -> Recipe:
        """The one to start from, before anything is chosen."""
        if self.tokenizer is None:
            recipe = self.like or _UNDECIDED
        elif self.like and not self.for_corpus:
            recipe = replace(self.like, tokenizer=resolve(self.tokenizer))
        else:
            recipe = Recipe(resolve(self.tokenizer))
        tokenizer = recipe.tokenizer
        if not self.detects and type(tokenizer) is Tokenizer:
            return replace(recipe, tokenizer=replace(tokenizer, revision=min(tokenizer.revision, 2)))
        return recipe
