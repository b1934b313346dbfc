"""What a string in a table or a list stands for: text, text with markup in it, a written list, or a basket."""

import ast
import json
import re
import reprlib
from collections.abc import Sequence
from itertools import islice
from typing import Any

from . import layout
from .columns import as_name
from .markup import without_markup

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
        return list(map(_item, _ITEM.findall(found["items"]))) if (found := _LIST.fullmatch(cell)) else None
    except (SyntaxError, ValueError):  # An escape that neither Python nor JSON has.
        return None


def _bracketed(texts: Sequence[str]) -> Sequence[str]:
    """Among vectors of strings, R writes one that has a single item as that item alone."""
    if sum(text.startswith('c("') for text in texts) <= len(texts) / 3:
        return texts
    empty = ("", "NA", "character(0)")
    return [text if text.startswith("c(") else json.dumps([text] * (text not in empty)) for text in texts]


def are_lists(texts: Sequence[str]) -> bool:
    """Whether nearly all of these are written lists. Citations and dates, such as [1] and (2020), are not."""
    filled = [text for text in texts if text]
    if not any(map(OPENS_LIST.match, filled[:10])):
        return False
    lists = [found for text in _bracketed(filled) if (found := as_list(text)) is not None]
    return len(lists) > 0.75 * len(filled) and any(len(found) > 1 or str in map(type, found) for found in lists)


def basket_separator(texts: Sequence[str]) -> str:
    """The mark that parts the most baskets' items, or else a space."""
    marked = (text for text in texts if any(mark in text for mark in layout.SEPARATORS))
    return layout.find_separator(list(islice(marked, 300))) or " "


def _basket(cell: str, separator: str) -> list[str]:
    return [as_name(item) for item in layout.cells(cell.replace("\n", " "), separator.strip(" ") or None) if item]


def _items(cell: str, must_be_list: bool, may_be_unquoted: bool) -> Any:
    items = as_list(cell) if cell.strip() else []
    if items is None and may_be_unquoted and (found := _UNQUOTED_LIST.fullmatch(cell.strip())):
        items = [None if item == "null" else item for item in _basket(found[1] or found[2], ",")]
    if items is not None and ... not in items:
        return items
    if must_be_list:
        raise ValueError(
            f"{reprlib.repr(cell)} stands among lists, and is not a whole list of strings or integers; repair it, or "
            "pass source_format='text' to tokenise each cell as text"
        )
    return cell


def read_cells(texts: Sequence[str], reading: str, must_be_lists: bool, may_be_unquoted: bool) -> list[Any]:
    """Each cell's text or its items. `reading` is "markup", "lists", or the mark between a basket's items."""
    if reading == "markup":
        return list(map(without_markup, texts))
    if reading == "lists":
        return [_items(text, must_be_lists, may_be_unquoted) for text in _bracketed(texts)]
    return [_basket(text, reading) for text in texts]
