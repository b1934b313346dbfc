"""The visible text of a web page."""

import codecs
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import chain

from .files import File, decode

_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?\s*([\w.:-]+)""", re.IGNORECASE)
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


class _Declarations(HTMLParser):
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
