"""The spoken text of subtitles: SubRip, WebVTT, SubViewer and SubStation Alpha."""

import html
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from .. import files
from ..batches import LINE_END
from ..content import Content

_TIME = r"(?:\d+:)?\d+:\d+(?:[,.:]\d+)?"
TIMING = re.compile(rf"[ \t]*(?:{_TIME}[ \t]*-->[ \t]*{_TIME}|\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+\s*$)")
_SCRIPT = re.compile(r"^\s?\[(?:Script Info|Events)\]", re.MULTILINE | re.IGNORECASE)
_UNSPOKEN = re.compile(r"\{(?=[^{}]*\\p[1-9])[^{}]*+\}[^{]*|\{[^{}]*+\}")  # A drawing, or else styles or a remark.
_NOT_A_CUE = re.compile(r"WEBVTT\b|NOTE(?:\s|$)|(?:STYLE|REGION)\s*$")
_STYLING = re.compile(
    r"<rt>[^<]*|</?(?:[biucv]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<\d[\d:.]*>|\{\\[^{}]*\}", re.IGNORECASE
)
_BREAKS = re.compile(r"\\[Nnh]|<br ?/?>")
_GAP = LINE_END + "\n\n"


def _plain(text: str) -> str:
    return " ".join(html.unescape(_BREAKS.sub(" ", _STYLING.sub("", text))).split())


def _dialogue(lines: Iterator[str], revision: int) -> Iterator[str]:
    """In SubStation Alpha a cue is one line, whose text is the last of the fields that a line "Format:" names."""
    commas = 9
    for line in lines:
        if line.startswith("Format:") and line.rstrip().lower().endswith("text") and revision > 2:
            commas = line.count(",")
        yield (_plain(_UNSPOKEN.sub("", line.split(",", commas)[-1])) if line.startswith("Dialogue:") else "") + _GAP


def _cues(lines: Iterator[str], is_webvtt: bool) -> Iterator[str]:
    """A cue is perhaps a name or a number, then its times, then its text."""
    opens_block = True
    is_aside = False
    for line, following in pairwise(chain(lines, [""])):
        is_timing = bool(TIMING.match(line))
        if opens_block or is_timing:
            is_aside = is_webvtt and bool(_NOT_A_CUE.match(line))
        is_name = (opens_block or line.strip().isdecimal()) and TIMING.match(following)
        yield _GAP if is_aside or is_timing or is_name else _plain(line) + LINE_END
        opens_block = not line.strip()


def _unrolled(lines: Iterator[str]) -> Iterator[str]:
    """YouTube's captions show each line again, without its words' times, as it rolls up."""
    last = ""
    for line in lines:
        text = _plain(line)
        yield "\n" if text == last and "<c" not in line else line
        last = text if text and not TIMING.match(line) else last


def spoken(content: Content) -> Iterator[str]:
    """Each cue's text, as a paragraph."""
    is_webvtt = content.head[:1000].lstrip().startswith("WEBVTT")
    lines = files.lines(content.name, content)
    lines = _unrolled(lines) if "><c>" in content.head else lines
    parts = _dialogue(lines, content.revision) if _SCRIPT.search(content.head) else _cues(lines, is_webvtt)
    return iter(lambda: "".join(islice(parts, 1 << 16)), "")
