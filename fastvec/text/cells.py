"""What a string in a table or a list stands for: text, text with markup in it, a written list, or a basket."""

import ast
import json
import re
import reprlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.checks import InputError
from . import delimited
from .columns import bytes_of
from .markup import LINE_BREAK, without_markup
from .names import MISSING_MARKS, spelling, tidied

# Python, JSON, NumPy, pandas and R all write a list so. NumPy parts its items by spaces, and names their type inside a
# list. Whole numbers become floats beside a missing one. pandas describes an array on lines of their own around it.
_MISSING = ("None", "nan", "NaN", "<NA>", "NA", "null")
_ITEM = re.compile(
    r"""(?:np\.\w+\(|u)?('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?(?!0\d)\d{1,40}+(?:\.0?)?|\.\.\.|"""
    rf"{'|'.join(_MISSING)})"
)
_OPENING = r"\s*+(?:(?:<\w+Array>\s*+)?[\[({]|c\()"
_LIST = re.compile(
    rf"{_OPENING}\s*+(?P<items>(?:{_ITEM.pattern}(?:\)(?=\s*+[,\])}}]))?(?:\s*+,\s*+|\s++|(?=[\])}}])))*+)[\])}}]"
    r"(?:\s++(?:Length: \d|Categories \(\d)(?s:.*))?\s*+"
)
_UNQUOTED_LIST = re.compile(r"\[(?!')(.*)\]|\{(?!')(.*)\}")  # As Spark and PostgreSQL write one.
OPENS_LIST = re.compile(_OPENING)


def _item(written: str) -> Any:
    if written[0] not in "'\"":
        return None if written in _MISSING else ... if written == "..." else int(written.partition(".")[0])
    if "\\" not in written:
        return written[1:-1]
    try:
        return str(json.loads(written))  # Unlike Python, it reads two escapes as the halves of one character.
    except ValueError:
        return str(ast.literal_eval(written))


def as_list(cell: str) -> list[Any] | None:
    """The items, with None for a missing one and an ellipsis where the list was shortened."""
    try:
        found = _LIST.fullmatch(cell)
        return list(map(_item, _ITEM.findall(found["items"]))) if found else None
    except (SyntaxError, ValueError):  # An escape that neither Python nor JSON has.
        return None


def bracketed(texts: Sequence[str]) -> Sequence[str]:
    """Among vectors of strings, R writes one that has a single item as that item alone."""
    if sum(text.startswith('c("') for text in texts) <= len(texts) / 3:
        return texts
    empty = ("", "NA", "character(0)")
    return [text if text.startswith("c(") else json.dumps([text] * (text not in empty)) for text in texts]


def _basket(cell: str, separator: str) -> list[str]:
    return [tidied(item) for item in delimited.cells(cell.replace("\n", " "), separator.strip(" ") or None) if item]


def _items(cell: str, must_be_list: bool, may_be_unquoted: bool) -> Any:
    items = as_list(cell) if cell.strip() else []
    unquoted = _UNQUOTED_LIST.fullmatch(cell.strip()) if items is None and may_be_unquoted else None
    if unquoted:
        items = [None if item == "null" else item for item in _basket(unquoted[1] or unquoted[2], ",")]
    if items is not None and ... not in items:
        return items
    if must_be_list:
        raise InputError(
            f"{reprlib.repr(cell)} stands among lists, and is not a whole list of strings or integers; repair it, or "
            "pass source_format='text' to tokenise each cell as text"
        )
    return cell


def as_lists(texts: Sequence[str], must_be_lists: bool, may_be_unquoted: bool) -> list[Any]:
    """Each cell's items, or else its text."""
    return [_items(text, must_be_lists, may_be_unquoted) for text in bracketed(texts)]


def as_baskets(texts: Sequence[str], separator: str, revision: int) -> list[list[str]]:
    baskets = [_basket(text, separator) for text in texts]
    if revision < 3:
        return baskets
    return [[spelling(item) for item in basket if item not in MISSING_MARKS] for basket in baskets]


def _rows_with(texts: pa.Array, signs: str) -> NDArray[np.bool_]:
    """Which texts have one of these ASCII characters. It takes a tenth of the time of a regular expression."""
    content, offsets = bytes_of(texts)
    own = content[offsets[0] : offsets[-1]]
    has_sign = np.zeros(len(texts), bool)
    for sign in signs.encode():
        has_sign[offsets.searchsorted(np.flatnonzero(own == sign) + offsets[0], "right") - 1] = True
    return has_sign


def rewritten(texts: Any, signs: str, pattern: str, change: Callable[[str], str]) -> Any:
    """The texts as `change` makes them, or the same object if it changes none.

    Of an Arrow array, only those pass through Python that have one of the `signs` and a match of `pattern`.
    """
    if isinstance(texts, list):
        changed = list(map(change, texts))
        return texts if changed == texts else changed
    is_suspect = _rows_with(texts, signs)
    if not is_suspect.any():
        return texts
    matches = pc.match_substring_regex(texts.filter(is_suspect), pattern).fill_null(False)
    is_suspect[is_suspect] = matches.to_numpy(zero_copy_only=False)
    suspects = texts.filter(is_suspect).to_pylist()
    changed = list(map(change, suspects))
    return texts if changed == suspects else pc.replace_with_mask(texts, is_suspect, pa.array(changed, texts.type))


def without_markup_in(texts: Any, keeps_tags: bool) -> Any:
    """`without_markup` of each, or the same object if none has any."""
    if not isinstance(texts, list) and _rows_with(texts, "<").any():
        plain = pc.replace_substring(texts, LINE_BREAK, " ")
        texts = texts if plain.equals(texts) else plain
    return rewritten(texts, "<&", r"<[a-zA-Z/!]|&#?\w+;", partial(without_markup, keeps_tags=keeps_tags))
