"""The table of the formats that corpora come in."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from ..._base.checks import InputError
from ..._base.threads import ThreadPool
from .. import files, markup
from ..batches import REVISION, Rows
from ..columns import Wanted
from ..content import Content
from . import conll, json_values, subtitles, tables


class Format(NamedTuple):
    """A table has `rows`, or `separators` with the likeliest first. NumPy's file has an `array`.

    Any other format is text, to be cut into documents. `text` gives that where it is not the file's own. With
    `has_paragraphs`, it has a blank line between documents, and `LINE_END` for each of the file's lines.
    """

    what: str
    endings: tuple[str, ...] = ()
    text: Callable[[Content], Iterator[str]] | None = None
    has_paragraphs: bool = False
    rows: Callable[[Content, Wanted, ThreadPool], Iterator[Rows]] | None = None
    separators: str = ""
    array: Callable[[Content], Any] | None = None

    @property
    def is_table(self) -> bool:
        return bool(self.rows or self.separators)


FORMATS = {
    "parquet": Format("Parquet", (".parquet", ".pq"), rows=tables.columnar),
    "arrow": Format("Arrow", (".arrow", ".arrows", ".feather", ".ipc"), rows=tables.columnar),
    "npy": Format("a NumPy array", (".npy",), array=tables.npy_array),
    "csv": Format("CSV", (".csv",), separators=",;\t|"),
    "tsv": Format("tab-separated values", (".tsv", ".tab"), separators="\t,;|"),
    "jsonl": Format("JSON Lines", (".jsonl", ".ndjson"), rows=json_values.json_lines),
    "json": Format("JSON", (".json",), rows=json_values.json_file),
    "html": Format("HTML", (".html", ".htm", ".xhtml"), markup.html_text, True),
    "conllu": Format("a token a line", (".conllu", ".conll", ".conllx", ".vrt"), conll.sentences, True),
    "xml": Format("XML", (".xml", ".tei", ".sgm", ".sgml"), markup.xml_text, True),
    "subtitles": Format("subtitles", (".srt", ".vtt", ".sbv", ".ass", ".ssa"), subtitles.spoken, True),
    # A book may be HTML too, so its notices go in a step of their own.
    "gutenberg": Format("a Project Gutenberg book"),
    "lists": Format("a written list a line", rows=tables.by_line),
    "baskets": Format("a basket a line", rows=tables.by_line),
    "sequences": Format("a sequence a line", rows=tables.by_line),
    "markup": Format("text without the HTML that was left in it", (), markup.lines_without_markup),
    "text": Format("text"),
}
OF_ITEMS = ("baskets", "sequences")
OF_CELLS = ("lists", *OF_ITEMS, "markup", "text")  # These also say how to read a table's cells, or texts in memory.
OF_ENDING = {ending: name for name, format in FORMATS.items() for ending in format.endings}
_DECLARED_WITHIN = 1 << 12  # Bytes. The HTML standard allows a quarter of that.
# Source code quotes every other format, and its lines are never wrapped prose.
CODE_ENDINGS = frozenset(
    f".{ending}"
    for ending in re.findall(
        r"\w+",
        "asm bat c cc cfg cjs clj cpp cs css cxx dart def erl ex f90 go h hpp hs inc ini ipynb java jl js jsp jsx kt "
        "lisp lua m mjs ml php pl pm ps1 py pyi pyx r rb rs scala scss sh sql svelte swift toml ts tsx vb vue yaml yml",
    )
)


def named(source_format: Any) -> str:
    """The format that a user names, by its own name or by one of its endings."""
    name = str(source_format).lower().removeprefix(".")
    name = OF_ENDING.get(f".{name}", "text" if name == "txt" else name)
    if name not in FORMATS:
        raise InputError(f"source_format must be one of {', '.join(map(repr, FORMATS))}, not {source_format!r}")
    return name


def declared(suffix: str, source_format: str | None, wants_table: bool, revision: int) -> str | None:
    """The format that the user or the file's ending gives, if either does."""
    by_ending = OF_ENDING.get(suffix)
    is_table = by_ending and FORMATS[by_ending].is_table
    if source_format in OF_CELLS and wants_table:
        return by_ending if is_table else None
    if revision == 1 and not source_format:
        return by_ending if is_table or by_ending == "html" else "csv" if wants_table else "text"
    return source_format or by_ending


def content_of(
    file: files.File, declared: str | None, encoding: str | None, errors: str, revision: int = REVISION
) -> Content:
    """A page may state its own encoding."""
    blocks = file.blocks()
    may_be_xml = not declared and file.suffix != ".txt" and file.suffix not in CODE_ENDINGS
    if not encoding and (declared in ("html", "xml") or (may_be_xml and file.start.startswith(b"<?xml"))):
        from w3lib.encoding import html_to_unicode

        start = next(blocks, b"")
        blocks = chain([start], blocks)
        encoding = html_to_unicode(None, start[:_DECLARED_WITHIN])[0]
        # The HTML standard's rule: a declaration that could be read as ASCII does not stand in UTF-16.
        encoding = "utf-8" if encoding.startswith("utf") and b"\0" not in start[:_DECLARED_WITHIN] else encoding
    return Content(file.name, file.suffix, blocks, encoding or "utf-8", errors, revision, file)
