"""The visible text of a web page."""

import codecs
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import chain

from .files import File, decode

_CHARSET = re.compile(rb"""<(?:meta|\?xml)[^>]*?(?:charset|encoding)\s*=\s*["']?\s*([\w.:-]+)""", re.IGNORECASE)
_UNSEEN = {"script", "style", "template", "title", "noscript"}
_SPACED = {"br", "td", "th", "img", "option", "button", "sup"}  # Footnote marks in <sup> are not part of their word.
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main"),
    *("nav", "ol", "p", "pre", "section", "summary", "table", "tr", "ul"),
}


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.inside: set[str] = set()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self.inside.add(tag)

    def handle_endtag(self, tag: str) -> None:
        self.inside.discard(tag)
        self.parts.append("\n\n" if tag in _BLOCKS else " " if tag in _SPACED else "")

    def handle_data(self, data: str) -> None:
        if self.inside.isdisjoint(_UNSEEN):
            self.parts.append(data if "pre" in self.inside else data.replace("\n", " "))

    def take(self) -> str:
        text, self.parts = "".join(self.parts), []
        return text


def _declared_encoding(name: str, start: bytes) -> str | None:
    if start.startswith(codecs.BOM_UTF8) or not (match := _CHARSET.search(start, 0, 1 << 16)):
        return None
    try:
        return codecs.lookup(match[1].decode()).name
    except LookupError:
        raise ValueError(f"{name} declares the unknown charset {match[1].decode()!r}; pass encoding=") from None


def visible_text(file: File, encoding: str | None, errors: str) -> Iterator[str]:
    """Blocks of text with a blank line between paragraphs."""
    blocks = file.blocks()
    start = next(blocks, b"")
    declared = None if encoding else _declared_encoding(file.name, start)
    if declared in ("ascii", "iso8859-1"):  # The HTML standard reads both as Windows-1252.
        declared = "cp1252"
    parser = _VisibleText()
    for text in decode(file.name, chain([start], blocks), encoding or declared, errors):
        parser.feed(text)
        yield parser.take()
    parser.close()
    yield parser.take()
