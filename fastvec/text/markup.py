"""The visible text of HTML and XML, and of texts in which scraping left some tags."""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape
from html.entities import html5
from html.parser import HTMLParser

from .._base.checks import InputError
from . import files
from .batches import LINE_END
from .content import Content

BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main"),
    *("nav", "ol", "p", "pre", "section", "summary", "table", "tr", "ul"),
}
SPACED = {"br", "td", "th", "img", "option", "button", "sup"}  # Footnote marks in <sup> are not part of their word.
# <s> is left out, since it more often marks the start of a sentence than struck text.
INLINE = {
    *("a", "abbr", "b", "big", "cite", "code", "del", "dfn", "em", "font", "i", "ins", "kbd", "mark", "nobr", "q"),
    *("rb", "ruby", "samp", "small", "span", "strike", "strong", "sub", "tt", "u", "var", "wbr"),
}
TAGS = {
    *BLOCKS,
    *SPACED,
    *INLINE,
    *("audio", "col", "colgroup", "head", "html", "iframe", "input", "label", "link", "meta", "picture", "select"),
    *("source", "tbody", "textarea", "tfoot", "thead", "time", "title", "video"),
}
LINE_BREAK = "<br />"  # In many scraped texts it is the only tag, which spares them the search.
_NEED_NO_END = {"br", "hr", "wbr", "p", "li", "ul", "ol", "td", "tr", "div"}

_MARKUP = re.compile(
    r"""<(?:
        (?P<unseen>script|style|rt|rp)\b[^<>]*>(?:(?!<(?P=unseen)).)*?</(?P=unseen)>
        | !--(?:(?!<!--).)*?--> | !doctype\ html[^<>]*>
        | (?P<end>/)?(?P<tag>[a-z][a-z0-9]*+)
          (?P<attributes>(?:\s++[\w:-]++(?:\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]++))?)*+)\s*(?P<empty>/)?>
    ) | &(?P<reference>\#\d{1,7};|\#x[0-9a-f]{1,6};|[a-z][a-z0-9]{1,31};)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_END_TAGS = re.compile(r"</(\w+)")
# Unlike the words between two signs in "a<b and c=d or e>f", attributes each have a value, or one is in quotes.
_SURE_ATTRIBUTES = re.compile(r"""(?:\s++[\w:-]++\s*=\s*\S++)++$|[^"']*+["']""")
MAX_MARKUP_CHARACTERS = 1 << 26  # In one tag, comment or script, which the parser scans anew for each block.
_MAX_RESCANNED = 1 << 24  # For markup that never closes. It takes the parser a few seconds at most.
_READINGS = {"rt", "rp", "rtc"}  # Ruby: how a word is pronounced, printed above it.
_RUBY = {*_READINGS, "ruby", "rb"}
_UNSEEN = {"script", "style", "template", "title", "noscript"}
_FALLBACKS = {"iframe", "noembed", "noframes"}  # Their content is only for browsers that lack them.
_FORM_BLOCKS = {"legend", "fieldset", "dialog", "menu", "hgroup", "search"}
_CONTROLS = {"label", "input", "select", "optgroup", "textarea", "output", *_FALLBACKS}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
# An element of these kinds needs no end tag, since the next of its like ends it.
_ENDED_BY = {
    "p": BLOCKS,
    "li": {"li"},
    "tr": {"tr"},
    "option": {"option"},
    "dd": {"dd", "dt"},
    "dt": {"dd", "dt"},
    "td": {"td", "th", "tr"},
    "th": {"td", "th", "tr"},
}
_NOT_DISPLAYED = re.compile(r"(?<![\w-])display\s*:\s*none", re.IGNORECASE)
# Elements of TEI and its like. The first may stand inside a word, and the second inside a sentence.
_XML_GLUED = {*INLINE - {"s", "label"}, "hi", "emph", "emphasis", "italic", "bold", "sc", "ex", "supplied", "unclear"}
_XML_SPACED = {*SPACED, "w", "c", "pc", "wf", "punc", "tok", "token", "word", "mw", "lb", "pb", "name", "ref", "time"}
_XML_TURNS = {"u"}  # In TEI an utterance, unless it underlines a part of its parent's text.
_XML_BLOCKS = {"doc", "p", "s", "para", "sentence"}
# WikiExtractor may leave an article's own "<" unescaped, and none of its tags is longer than a line.
_WIKI_START = re.compile(r"\s*<doc id=")
_BARE_SIGN = re.compile(
    r"""<(?!doc |(?<=><)!\[CDATA\[|/?[^\W\d][\w:-]*+(?: ++[\w:-]++=(?:"[^"<\n]*"|'[^'<\n]*'|\w++))*+ */?>)"""
)
_BREAK_IN_WORD = re.compile(r"(?<!\s)\s*+<[lpc]b\s[^<>]*\bbreak=.no\b[^<>]*>\s*+([^\s<]*)")
_NOT_ASCII_TAG = re.compile(r"<(/?)(?=[^\W\x00-\x7f])")
_ODD_TAG = re.compile(r"<(/?)(?=[^\W\x00-\x7f]|[_:])")
_ENTITY = re.compile(r"""<!ENTITY\s++([\w.:-]++)\s++(?:"([^"]*+)"|'([^']*+)')\s*+>""")
_INTERNAL_SUBSET = re.compile(r"<!DOCTYPE[^<>\[]*+\[(?s:.*?)\]\s*+>")
_REFERENCE = re.compile(r"&([\w.:-]++);")
_MAX_ENTITY_CHARACTERS = 1 << 12  # Entities that are made of others can otherwise grow without bound.
_MAX_EXPANSION = 100


def without_markup(text: str, keeps_tags: bool = False) -> str:
    """The text with character references spelled out, and without those tags that can only be HTML's.

    So "a <b and c> d", "List<String>", "mail <address>" and "?x=1&copy=2" all stay as they are. If it
    `keeps_tags`, only `LINE_BREAK` goes.
    """
    text = text.replace(LINE_BREAK, " ")
    if "<" not in text and "&" not in text:
        return text
    if "&" in text and "<code" not in text:  # Markup is often escaped once more, unless it is quoted on purpose.
        text = _unwrapped(text, keeps_tags)
    return _unwrapped(text, keeps_tags)


def _unwrapped(text: str, keeps_tags: bool) -> str:
    closed = set(map(str.lower, _END_TAGS.findall(text)))

    def replacement(found: re.Match[str]) -> str:
        reference = found["reference"]
        if reference:
            return unescape(found[0]).replace("\n", " ") if reference[0] == "#" or reference in html5 else found[0]
        if keeps_tags:
            return found[0]
        if not found["tag"]:
            return "" if (found["unseen"] or "").lower() in ("rt", "rp") else " "
        tag = found["tag"].lower()
        if found["attributes"]:
            is_certain = bool(_SURE_ATTRIBUTES.match(found["attributes"])) or (tag in closed and len(tag) > 1)
        else:
            is_certain = bool(found["empty"]) or tag in closed or tag in _NEED_NO_END
        return found[0] if not is_certain or tag not in TAGS else "" if tag in INLINE else " "

    return _MARKUP.sub(replacement, text)


class _VisibleText(HTMLParser):
    """Gives text with a blank line between paragraphs."""

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._unseen: set[str] = set()  # The open elements that hide their text.
        self._line = 1

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Python's parser fails an assertion on an unknown "<![", which browsers read as a comment."""
        try:
            return super().parse_marked_section(i, report)
        except AssertionError:
            return self.parse_bogus_comment(i)

    def _passed_lines(self) -> str:
        """A mark for each line end that was passed inside markup."""
        count = max(0, self.getpos()[0] - self._line)
        self._line += count
        return LINE_END * count

    def _part(self, gap: str) -> None:
        self._parts.append(self._passed_lines() + gap)

    def _follow_ruby(self, tag: str, opens: bool) -> None:
        """A reading needs no end tag, since the next part of the ruby ends it."""
        if tag in _RUBY:
            self._unseen = (self._unseen - _READINGS) | ({tag} & _READINGS if opens else set())

    def _show(self, text: str, line_end: str = LINE_END) -> None:
        if text and not self._unseen:
            if text[0].isspace() or (self._parts and self._parts[-1][-1:].isspace()):  # Never inside a word.
                self._part("")
            self._line += text.count("\n")
            self._parts.append(text.replace("\n", line_end))

    def _take(self) -> str:
        text = "".join(self._parts)
        self._parts = []
        return text

    def read(self, name: str, blocks: Iterator[str]) -> Iterator[str]:
        def unclosed() -> InputError:
            return InputError(f"{name}, line {self.getpos()[0]}: a tag or comment is never closed; repair the file")

        for text in blocks:
            self.feed(text)
            if len(self.rawdata) > MAX_MARKUP_CHARACTERS:
                raise unclosed()
            yield self._take()
        # What the parser still holds begins with unclosed markup. It would scan to the end again from each "<" in that.
        rest = self.rawdata
        if ">" not in rest:
            self.handle_data(unescape(rest))
        elif rest.count("<") * len(rest) > _MAX_RESCANNED:
            raise unclosed()
        else:
            self.close()
        yield self._take()


def _is_hidden(attributes: dict[str, str | None]) -> bool:
    """A reader can open what is hidden "until-found"."""
    is_marked = attributes.get("hidden", "until-found") != "until-found"
    return is_marked or bool(_NOT_DISPLAYED.search(attributes.get("style") or ""))


class _Html(_VisibleText):
    def __init__(self, revision: int) -> None:
        super().__init__()
        self._revision = revision
        self._is_preformatted = False
        self._blocks = BLOCKS | _FORM_BLOCKS if revision > 2 else BLOCKS
        self._spaced = SPACED | _CONTROLS if revision > 2 else SPACED
        self._opened: Counter[str] = Counter()  # Outside any hidden element.
        self._hidden: list[str] = []  # The outermost hidden element, and those that are open inside it.
        self._inside: Counter[str] = Counter()

    def _tag(self, tag: str, opens: bool) -> None:
        if self._revision > 1:
            self._follow_ruby(tag, opens)
        if tag in _UNSEEN:
            (self._unseen.add if opens else self._unseen.discard)(tag)
        elif (tag in self._blocks or tag in self._spaced) and not self._hidden:
            self._is_preformatted = opens if tag == "pre" else self._is_preformatted
            self._part("\n\n" if tag in self._blocks else " ")

    def _close_hidden(self, outermost: str) -> None:
        while self._inside[outermost]:
            closed = self._hidden.pop()
            self._inside[closed] -= 1
            if closed == outermost:
                break
        if not self._hidden:
            self._unseen.discard("hidden")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._hidden and tag in _ENDED_BY.get(self._hidden[-1], ()):
            self._close_hidden(self._hidden[-1])
        self._tag(tag, True)
        if tag in _VOID or self._revision < 3:
            return
        # A script shows a whole page that is hidden while it loads.
        if self._hidden or tag in _FALLBACKS or (attrs and tag not in ("html", "body") and _is_hidden(dict(attrs))):
            self._hidden.append(tag)
            self._inside[tag] += 1
            self._unseen.add("hidden")
        else:
            self._opened[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        if self._inside[tag]:
            self._close_hidden(tag)
        elif self._opened[tag]:  # It also ends whatever was left open inside it.
            self._opened[tag] -= 1
            while self._hidden:
                self._close_hidden(self._hidden[0])
        self._tag(tag, False)

    def handle_data(self, data: str) -> None:
        self._show(data, LINE_END + "\n" * self._is_preformatted)


class _Xml(_VisibleText):
    """XML does not say which elements are paragraphs. One is taken for that unless it stands amid its parent's text.

    HTML's parser serves, because WikiExtractor's output and many corpora in SGML are not well-formed XML.
    """

    CDATA_CONTENT_ELEMENTS = RCDATA_CONTENT_ELEMENTS = ()  # type: ignore[misc]

    def __init__(self) -> None:
        super().__init__()
        self._open: list[tuple[str, bool]] = []  # Each open element, and whether its parent had text before it.
        self._depths: Counter[str] = Counter()
        self._has_text = self._follows_end = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._follow_ruby(tag, True)
        name = tag.rpartition(":")[2]
        if name in _XML_GLUED and (self._has_text or name not in _XML_TURNS):
            if self._follows_end and name not in _RUBY:  # Two elements side by side are seldom halves of one word.
                self._part(" ")
        elif name not in _RUBY:
            is_inline = name in _XML_SPACED or (self._has_text and name not in _XML_BLOCKS)
            self._part(" " if is_inline else "\n\n")
        self._open.append((tag, self._has_text))
        self._depths[tag] += 1
        self._has_text = self._follows_end = False

    def handle_endtag(self, tag: str) -> None:
        name = tag.rpartition(":")[2]
        closed = None
        self._follows_end = True
        self._follow_ruby("ruby" if name in _XML_BLOCKS else tag, False)
        if name not in _XML_GLUED and name not in _READINGS:
            self._part("\n\n" if name in _XML_BLOCKS else " ")
        while self._depths[tag] and closed != tag:
            closed, self._has_text = self._open.pop()
            self._depths[closed] -= 1

    def handle_data(self, data: str) -> None:
        self._has_text = self._has_text or not data.isspace()
        self._follows_end = False
        within = self._depths
        is_about_text = within["teiheader"] or (within["mediawiki"] and not (within["title"] or within["text"]))
        if not is_about_text:
            self._show(without_markup(data))  # Feeds and dumps hold HTML as text.

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):
            self.handle_data(data.removeprefix("CDATA["))


def html_text(content: Content) -> Iterator[str]:
    return _Html(content.revision).read(content.name, iter(content))


def _with_entities(content: Content, subset: re.Match[str], blocks: Iterator[str]) -> Iterator[str]:
    """The text with the entities that it declares spelled out. Those that stand for other files stay as they are."""
    values: dict[str, str] = {}

    def expanded(text: str, most: int) -> str:
        if sum(len(values.get(name, "")) for name in _REFERENCE.findall(text)) > most:
            raise InputError(f"{content.name} has entities that grow to over {most:,} characters; spell them out")
        return _REFERENCE.sub(lambda found: values.get(found[1], found[0]), text)

    for name, *value in _ENTITY.findall(subset[0]):
        values.setdefault(name, expanded("".join(value).replace("\n", " "), _MAX_ENTITY_CHARACTERS))
    for block in files.whole_lines(content.name, blocks):
        rest = block.replace(subset[0], "\n" * subset[0].count("\n"))
        yield expanded(rest, _MAX_ENTITY_CHARACTERS + _MAX_EXPANSION * len(block))


def _with_whole_words(text: str) -> str:
    """TEI marks a line break that falls inside a word. A comment after the word keeps the lines' numbers."""
    if "break=" not in text:
        return text
    return _BREAK_IN_WORD.sub(lambda gap: gap[1] + "<!--" + "\n" * gap[0].count("\n") + "-->", text)


def xml_text(content: Content) -> Iterator[str]:
    blocks: Iterator[str] = map(_with_whole_words, content)
    if _WIKI_START.match(content.head):
        blocks = (_BARE_SIGN.sub("&lt;", block) for block in files.whole_lines(content.name, blocks))
    subset = _INTERNAL_SUBSET.search(content.head) if content.revision > 2 and "<!ENTITY" in content.head else None
    if subset:
        blocks = _with_entities(content, subset, blocks)
    odd_tag = _ODD_TAG if content.revision > 2 else _NOT_ASCII_TAG
    if any(tag[1] for tag in odd_tag.finditer(content.head)):  # The parser needs names to begin with a letter of ASCII.
        blocks = (odd_tag.sub(r"<\1x-", block) for block in files.whole_lines(content.name, blocks))
    return _Xml().read(content.name, blocks)


def lines_without_markup(content: Content) -> Iterator[str]:
    for text in files.whole_lines(content.name, content):
        yield "\n".join(map(without_markup, text.split("\n")))
