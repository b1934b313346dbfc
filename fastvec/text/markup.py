"""HTML's tags, and the removal of those that scraping left in a text."""

import re
from html import unescape
from html.entities import html5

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
        if reference := found["reference"]:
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
