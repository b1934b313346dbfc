"""A token a line beside its tags, with a blank line after each sentence: CoNLL-U and its like."""

import re
from collections.abc import Iterator
from statistics import mode

from ..._base.checks import InputError
from .. import files
from ..batches import LINE_END
from ..content import Content

# OntoNotes puts a document's name and its part before a word's number.
NUMBERED = re.compile(r"(?:(?![\d.-]+\s)\S++\s++\d++\s++)?(\d+)([-.]\d+)?(?:\t([^\t]+)| +(\S+)(?= ))")
_STRUCTURE = re.compile(r"</?\w[^\t]*>\s*$")  # The vertical format has XML's tags on lines of their own.
_GAP = re.compile(r"\s*$|-DOCSTART-|</(?:s|p|text|doc)>\s*$")
FULL_STOP = re.compile(r"[^\w\s]+\t(?:SENT|\$\.)\t")  # TreeTagger leaves no blank line after a sentence.
# Entity and chunk tags, and the parts of speech of Universal Dependencies and of the Penn Treebank.
TAG = re.compile(
    r"O|[BIESLU]-\S+|ADJ|ADP|ADV|AUX|[CS]?CONJ|DET|INTJ|NOUN|NUM|PA?RT|PRON|PROPN|PUNCT|SYM|VERB|X"
    r"|CC|CD|P?DT|EX|FW|IN|JJ[RS]?|MD|NNP?S?|POS|PRP\$?|RB[RS]?|RP|TO|UH|VB[DGNPZ]?|WDT|WP\$?|WRB|[.,:()`'$#]+"
)
_COMMENTS = re.compile(r"(?:\s*+#.*+)*+")


def first_rows(content: Content) -> list[str]:
    """The first rows of words, with an empty one for each gap. Any number of comments may come before them."""
    comments = _COMMENTS.match(content.head)
    assert comments
    start = comments.end() if content.revision > 2 else 0
    lines = ("" if _GAP.match(line) else line for line in content.top_lines(start))
    return [line for line in lines if not (line.startswith("#") or _STRUCTURE.match(line))]


def sentences(content: Content) -> Iterator[str]:
    """Each sentence's word forms. A range such as 1-2 repeats the words below it, and a node such as 5.1 is silent."""
    rows = list(filter(None, first_rows(content)))
    is_numbered = sum(bool(NUMBERED.match(line)) for line in rows) > 0.75 * len(rows)
    width = mode([len(line.split()) for line in rows] or [0])

    def is_comment(line: str) -> bool:
        """Where words have no numbers, a row may also tag a hashtag or the sign itself."""
        cells = line.split()
        is_row = len(cells) == width > 1 and "=" not in line and (cells[0] != "#" or TAG.fullmatch(cells[1]))
        return is_numbered or not is_row

    def form(line: str) -> str:
        if _GAP.match(line) or (line[0] == "#" and is_comment(line)):
            return LINE_END + "\n\n"
        if _STRUCTURE.match(line):
            return LINE_END
        if not is_numbered:
            return (
                line.lstrip().split("\t" if "\t" in line else None, 1)[0]
                + LINE_END
                + "\n\n" * bool(FULL_STOP.match(line))
            )
        match = NUMBERED.match(line)
        if not match:
            raise InputError(f"{content.name} has the line {line[:60]!r} among numbered words; repair it")
        return ("" if match[2] else match[3] or match[4]) + LINE_END

    for text in files.whole_lines(content.name, content):
        yield "".join(map(form, text.removesuffix("\n").split("\n")))
