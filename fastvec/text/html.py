"""The visible text of a web page."""

import codecs
import re
from collections.abc import Callable, Iterator
from html import unescape
from html.parser import HTMLParser
from itertools import chain

import pyarrow.compute as pc

from . import plain
from .batches import Batch
from .files import File

LINE_END = "\v"  # Marks the page's own line ends, which must be counted but do not end paragraphs.
MAX_MARKUP_CHARACTERS = 1 << 26  # In one tag, comment or script, which the parser scans anew for each block.
_MAX_RESCANNED = 1 << 24  # For markup that never closes. It takes the parser a few seconds at most.

_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?\s*([\w.:-]+)""", re.IGNORECASE)
_UNSEEN = {"script", "style", "template", "title", "noscript"}
_SPACED = {"br", "td", "th", "img", "option", "button", "sup"}  # Footnote marks in <sup> are not part of their word.
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main"),
    *("nav", "ol", "p", "pre", "section", "summary", "table", "tr", "ul"),
}


class _Parser(HTMLParser):
    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Python's parser fails an assertion on an unknown "<![", which browsers read as a comment."""
        try:
            return super().parse_marked_section(i, report)
        except AssertionError:
            return self.parse_bogus_comment(i)


class _VisibleText(_Parser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.inside: set[str] = set()
        self.line = 1

    def _passed_lines(self) -> str:
        """A mark for each line end that was passed inside markup."""
        count = max(0, self.getpos()[0] - self.line)
        self.line += count
        return LINE_END * count

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self.inside.add(tag)

    def handle_endtag(self, tag: str) -> None:
        self.inside.discard(tag)
        if tag in _BLOCKS or tag in _SPACED:
            self.parts.append(self._passed_lines() + ("\n\n" if tag in _BLOCKS else " "))

    def handle_data(self, data: str) -> None:
        if data and self.inside.isdisjoint(_UNSEEN):
            if data[0].isspace() or (self.parts and self.parts[-1][-1:].isspace()):  # Never inside a word.
                self.parts.append(self._passed_lines())
            self.line += data.count("\n")
            self.parts.append(data.replace("\n", LINE_END + "\n" * ("pre" in self.inside)))

    def take(self) -> str:
        text, self.parts = "".join(self.parts), []
        return text


class _Declarations(_Parser):
    def __init__(self) -> None:
        super().__init__()
        self.charsets: list[str] = []

    def handle_pi(self, data: str) -> None:
        self.charsets += _CHARSET.findall(data)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value.strip() for name, value in attrs if value and tag == "meta"}
        if "charset" in values:
            self.charsets.append(values["charset"])
        elif values.get("http-equiv", "").lower() == "content-type":
            self.charsets += _CHARSET.findall(values.get("content", ""))


def _declared_encoding(name: str, start: bytes) -> str | None:
    (page := _Declarations()).feed(start[: 1 << 16].decode("latin-1"))
    if start.startswith(codecs.BOM_UTF8) or not page.charsets:
        return None
    try:
        return codecs.lookup(page.charsets[0]).name
    except LookupError:
        raise ValueError(f"{name} declares the unknown charset {page.charsets[0]!r}; pass encoding=") from None


def _visible_text(name: str, blocks: Iterator[str]) -> Iterator[str]:
    """Blocks of text with a blank line between paragraphs."""
    parser = _VisibleText()

    def unclosed() -> ValueError:
        return ValueError(f"{name}, line {parser.getpos()[0]}: a tag or comment is never closed; repair the page")

    for text in blocks:
        parser.feed(text)
        if len(parser.rawdata) > MAX_MARKUP_CHARACTERS:
            raise unclosed()
        yield parser.take()
    # What the parser still holds begins with unclosed markup. It would scan to the end again from each "<" in that.
    if ">" not in (rest := parser.rawdata):
        parser.handle_data(unescape(rest))
    elif rest.count("<") * len(rest) > _MAX_RESCANNED:
        raise unclosed()
    else:
        parser.close()
    yield parser.take()


def documents(
    file: File,
    encoding: str | None,
    decode: Callable[[Iterator[bytes], str | None], Iterator[str]],
    whole: bool,
    in_pieces: bool,
) -> Iterator[Batch]:
    """The page's paragraphs or, if `whole`, all its text as one document."""
    blocks = file.blocks()
    start = next(blocks, b"")
    declared = None if encoding else _declared_encoding(file.name, start)
    if declared in ("ascii", "iso8859-1"):  # The HTML standard reads both as Windows-1252.
        declared = "cp1252"
    text = _visible_text(file.name, decode(chain([start], blocks), encoding or declared))
    for batch in plain.documents(file.name, text, "file" if whole else "paragraph", in_pieces, line_end=LINE_END):
        if not in_pieces:  # A user's tokeniser or pattern may tell one kind of space from another.
            spaced = pc.replace_substring(pc.replace_substring(batch.documents, LINE_END + "\n", "\n"), LINE_END, " ")
            batch = batch._replace(documents=spaced)
        yield batch
