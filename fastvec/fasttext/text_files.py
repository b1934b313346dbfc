"""A text file as fastText reads it: bytes between spaces, in lines."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base import sharing
from .._base.arrays import slices, spans
from .._base.checks import InputError
from .._base.notices import warn
from .._base.parallel import ordered_map
from ..kernels.fasttext import SPACES
from ..text import files
from ..text.encoding import MAX_TOKEN_BYTES, Encoded, pieces_of
from ..vectors.fasttext.file import Header
from ..vectors.fasttext.model import LINE_END, TOKEN, Lines
from .arguments import Args

_WRITTEN_END = re.compile(rb"</s>(?<![^\0\s]</s>)(?![^\0\s])")
_BLOCK_BYTES = files.BLOCK_BYTES // 2


def lines_in(content: Any) -> Lines:
    """A line ends at a line feed or after "</s>". The last needs neither, and a byte-order mark is left out."""
    text, start = np.frombuffer(content, np.uint8), len(codecs.BOM_UTF8) * (content[:3] == codecs.BOM_UTF8)
    blocks = slices(len(text), _BLOCK_BYTES)
    feeds = (block.start + 1 + np.flatnonzero(text[block] == ord("\n")) for block in blocks)
    written = [found.end() for found in _WRITTEN_END.finditer(content)]
    ends = np.unique(np.concatenate([[start, len(text), *written], *feeds], dtype=np.int64))
    return Lines(text, np.column_stack([ends[:-1], ends[1:]]))


def lines_of(name: Any, purpose: str) -> Lines:
    """A plain file is mapped, so it need not fit in memory."""
    path = Path(name).expanduser()
    try:
        if files.plain_size(path):
            content: Any = sharing.mapped(path)
        else:
            content = b"\n".join(b"".join(file.blocks()) for file in files.unpack(path))
    except OSError as error:
        raise InputError(f"{name} cannot be opened for {purpose}! ({error.strerror})") from None
    if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise InputError(f"{name} is UTF-16; save it as UTF-8")
    if content.find(b"\n") < 0 and content.find(b"\r") >= 0:  # Old Macs end lines with a carriage return alone.
        content = bytes(content).replace(b"\r", b"\n")
    if purpose == "training" and not TOKEN.search(content):
        raise InputError(f"{name} is empty")
    return lines_in(content)


def _pieces(lines: Lines) -> Encoded:
    ends = pa.py_buffer(np.append(lines.spans[0, 0], lines.spans[:, 1]))
    found = pieces_of(
        pa.Array.from_buffers(pa.large_binary(), len(lines.spans), [None, ends, pa.py_buffer(lines.text)]), SPACES
    )
    return found._replace(words=found.words.view(pa.large_binary()))


def tokens_in(lines: Lines, threads: int) -> Iterator[Encoded]:
    """The tokens as bytes, a block of lines at a time."""
    cuts = spans(lines.spans[:, 1] - lines.spans[:, 0], _BLOCK_BYTES) if len(lines.spans) else []
    return ordered_map(_pieces, (Lines(lines.text, lines.spans[slice(*cut)]) for cut in cuts), threads)


def _added_up(tables: list[pa.Table]) -> pa.Table:
    return (
        pa.concat_tables(tables)
        .group_by("word", use_threads=False)
        .aggregate([("n", "sum")])
        .rename_columns({"n_sum": "n"})
    )


def _tally(words: pa.Array | list[bytes], counts: NDArray[Any] | list[int]) -> pa.Table:
    return pa.table({"word": pa.array(words, pa.large_binary()), "n": pa.array(counts, pa.int64())})


def dictionary_of(lines: Lines, args: Args, more_words: list[bytes]) -> Header:
    """Words and then labels, each from the commonest on. `more_words` are kept however rare they are."""
    tables = [_tally([LINE_END], [len(lines.spans)])]
    for words, ids, _, _ in tokens_in(lines, args.threads):
        tables.append(_tally(words, np.bincount(ids, minlength=len(words))).filter(pc.not_equal(words, LINE_END)))
        if sum(map(len, tables)) > max(1 << 22, 4 * len(tables[0])):
            tables = [_added_up(tables)]
    table = _added_up(tables)
    is_label, counts = pc.starts_with(table["word"], args.label).to_numpy(), table["n"].to_numpy()
    table = table.filter(counts >= np.where(is_label, args.minCountLabel, max(args.minCount, 1)))
    if more_words:
        table = _added_up([table, _tally(more_words, [1] * len(more_words))])
    is_label = pc.starts_with(table["word"], args.label).to_numpy()
    order, n_words = np.lexsort([-table["n"].to_numpy(), is_label]), int(np.count_nonzero(~is_label))
    if not n_words:
        raise InputError("Empty vocabulary. Try a smaller -minCount value.")
    entries = table["word"].take(order).to_numpy().tolist()
    if max(map(len, entries)) > MAX_TOKEN_BYTES:
        raise InputError(f"a token of {args.input} is over {MAX_TOKEN_BYTES:,} bytes long; remove it")
    if label := next((label for label in entries[n_words:] if "\xa0".encode() in label), None):
        warn(
            f"a no-break space does not end a label, so {label.decode('utf-8', 'replace')!r} is one; use a plain space"
        )
    return Header(args.for_file(), entries, table["n"].to_numpy()[order], n_words, int(counts.sum()))
