"""Project Gutenberg's books, without the notices and the licence around them."""

import re
from collections.abc import Iterator

from ..._base.checks import InputError
from .. import files
from ..batches import LINE_END

CHOICE = "the book between Project Gutenberg's marks"
# The most characters in a row that notices go without naming Project Gutenberg: amid them, and at their edges.
_AMID_NOTICES = 4000
_AT_EDGES = 200

# Each mark takes in the line feed before it, since a pattern that begins with a fixed character is sought quickly.
START = re.compile(
    r"\n[^\S\n]*(?:\*\*\* ?START OF TH(?:E|IS) (?:COPYRIGHTED )?PROJECT GUTENBERG(?:[^*]{0,300}\*\*\*|.*)"
    r"|\*END[* ]*THE SMALL PRINT.*(?:\nVer\..*)?|\* ?SMALL PRINT!.*\*END\*.*)"
    r"(?:\s*(?:Produced|E-?text prepared|This e-?(?:text|book) was (?:produced|prepared)) by .*(?:\n.*\S.*){0,5})?",
    re.IGNORECASE,
)
END = re.compile(
    r"\n[^\S\n]*+(?=[*E])(?:\*\*\* ?END OF TH(?:E|IS) (?:COPYRIGHTED )?|End of (?:th(?:e|is) )?)Project Gutenberg",
    re.IGNORECASE,
)
_NOTICE = re.compile(
    r"(?im)^(.*(?:Project\WGutenberg|Gutenberg(?:-tm|™|\.org|\.net)|small print!|\betext|new eBooks).*)"
)
_FIRST_NOTICE = re.compile(
    r"(?i)\W*(?:(?:The |End of .{0,5})?Project Gutenberg(?:'s| E-?(?:text|book)\b)|START\W+(?:THE )?SMALL)"
)
_NOT_LINE_ENDS = re.compile(f"[^\n{LINE_END}]+")


class _Outside:
    """Sifts the text outside the marks, where other prose may stand beside the notices. It waits to see which it is."""

    def __init__(self) -> None:
        self._held = ""
        self._size = 0
        self._is_first = True

    def settle(self, notice: str = "") -> str:
        """What remains of the held text and of the notice that follows it, if one does."""
        opens = _FIRST_NOTICE.match(notice)
        most = 0 if self._is_first and opens else _AT_EDGES if self._is_first or opens or not notice else _AMID_NOTICES
        is_prose = self._size > most
        held = self._held
        self._held = ""
        self._size = 0
        self._is_first = False
        return (held if is_prose else _NOT_LINE_ENDS.sub("", held)) + _NOT_LINE_ENDS.sub("", notice)

    def sift(self, text: str) -> Iterator[str]:
        for k, part in enumerate(_NOTICE.split(text)):
            if k % 2:
                yield self.settle(part)
                continue
            self._held += part
            self._size += sum(map(len, part.split()))
            if self._size > _AMID_NOTICES:
                yield self._held
                self._held = ""


def book(name: str, blocks: Iterator[str]) -> Iterator[str]:
    """The text without the marks and the notices, of which only the line ends stay, to keep lines' numbers."""
    is_inside = False
    has_started = False
    outside = _Outside()
    for lines in files.whole_lines(name, blocks):
        text = "\n" + lines
        place = 0
        parts: list[str] = []
        while place < len(text):
            mark = (END if is_inside else START).search(text, place)
            end = mark.start() + 1 if mark else len(text)
            part = text[max(place, 1) : end]
            parts += [part] if is_inside else outside.sift(part)
            if mark and not is_inside:
                parts.append(outside.settle(text[end : mark.end()]))
                end = mark.end()
            place = end
            is_inside = is_inside != bool(mark)
            has_started = has_started or bool(mark)
        yield "".join(parts)
    yield outside.settle()
    if not has_started:
        raise InputError(f"{name} has no line '*** START OF THE PROJECT GUTENBERG'; leave out source_format=")
