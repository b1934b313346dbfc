"""The page's files and its data, joined into one HTML document."""

import base64
import html
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SOURCE = Path(__file__).with_name("page")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.-]+)";\n', re.MULTILINE)


@dataclass(frozen=True, repr=False)
class Page:
    """An explorer page that a notebook displays. `html` is the whole document."""

    html: str

    def __repr__(self) -> str:
        return f"<Page: {len(self.html) / 1e6:.1f} MB, for a notebook; give explore a path to write a file>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles, script and address apart from the notebook's. A notebook that is not trusted
        # drops the frame, which uncovers the hint. The frame has no sandbox, since after a reload Chromium shows an
        # error for each step of a sandboxed frame's history. No text of the user's ever becomes markup in it.
        return (
            "<style>.fastvec-page + p { display: none }</style>"
            '<iframe class="fastvec-page" title="Word explorer" '
            f'srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 780px; border: 1px solid #8884; border-radius: 8px"></iframe>'
            "<p>The word explorer shows only in a trusted notebook. Trust this one or run the cell again, or give "
            "<code>explore</code> a path to write a file.</p>"
        )


def packed(array: NDArray[Any], *, differences: bool = False) -> dict[str, Any]:
    """An array as compressed text, which `unpack` in data.js reads.

    All first bytes come first, then all second bytes, since the high bytes of small numbers make long runs of zeros.
    `differences` stores each integer less the one before, which makes small numbers of slowly changing ones.
    """
    values = np.diff(array.ravel(), prepend=array.dtype.type(0)) if differences else array.ravel()
    planes = values.astype(array.dtype.newbyteorder("<")).view(np.uint8).reshape(-1, array.itemsize).T
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)  # Numbers have no repeated phrases worth a slower search.
    text = base64.b64encode(deflate.compress(planes.tobytes()) + deflate.flush()).decode()
    return {"packed": array.dtype.name, "differences": differences, "bytes": text}


def _modules(name: str, seen: set[str]) -> Iterator[str]:
    """A module's source, after those that it imports. A page on disk cannot import, so they share one scope."""
    if name not in seen:
        seen.add(name)
        source = (_SOURCE / name).read_text("utf-8")
        for imported in _IMPORT.findall(source):
            yield from _modules(imported, seen)
        yield _IMPORT.sub("", source)


def assemble(data: dict[str, Any]) -> Page:
    # With no "<" in the data, no word can end its script element or open a comment.
    text = json.dumps(data, default=packed, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    template, style = ((_SOURCE / name).read_text("utf-8") for name in ("page.html", "page.css"))
    return Page(Template(template).substitute(style=style, data=text, script="\n".join(_modules("main.js", set()))))


def is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>Word explorer</title>" in file.read(1000)
