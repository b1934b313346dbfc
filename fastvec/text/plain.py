"""Cutting a stream of text into documents."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

MAX_ROW_CHARACTERS = 1 << 28  # The most that is ever held whole: a table's row, or text with no space in it.
SPLITS = {"line": re.compile("\n"), "paragraph": re.compile(r"\n\s*\n"), "file": re.compile("(?!)")}
_UP_TO_LAST_SPACE = re.compile(r".*\S(?=\s)", re.DOTALL)


class Batch(NamedTuple):
    """Documents, as strings or as lists of tokens. If `unfinished`, the last one goes on in the next batch."""

    documents: pa.Array
    unfinished: bool = False


def _split(text: str, split: str) -> list[str]:
    return text.split("\n") if split == "line" else [text] if split == "file" else SPLITS[split].split(text)


def documents(name: str, blocks: Iterable[str], split: str, in_pieces: bool) -> Iterator[Batch]:
    """With `in_pieces`, a long document is passed on as it is read, so its length does not matter."""
    rest, started = "", False
    held: list[str] = []  # The start of a document that must be passed on whole.
    for block in blocks:
        text = rest + block
        # The cut goes before a run of white space, so it divides neither a token nor a separator.
        cut = match.end() if (match := _UP_TO_LAST_SPACE.match(text)) else 0
        found, rest = _split(text[:cut], split), text[cut:]
        started = started or cut > 0
        if not in_pieces:
            held.append(found[0])
            found, held = (["".join(held), *found[1:-1]], found[-1:]) if len(found) > 1 else ([], held)
        if len(rest) + sum(map(len, held)) > MAX_ROW_CHARACTERS:
            unit = "a run of text without a space" if in_pieces else "a document for a custom tokenizer"
            raise ValueError(f"{name} has {unit} of over {MAX_ROW_CHARACTERS:,} characters; break it into lines")
        if found and cut:
            yield Batch(pa.array(found, pa.large_string()), unfinished=in_pieces)
    if started or rest.strip():
        found = _split(rest.rstrip(), split)
        yield Batch(pa.array(["".join(held) + found[0], *found[1:]], pa.large_string()))
