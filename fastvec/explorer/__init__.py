"""One HTML file in which anyone can question word vectors.

The modules here compute what the page shows. The page itself is in `page/`, where `data.js` describes that data.
A view whose input is missing is left out: "Compare" needs several sets, "Why close?" a corpus, and "How it learns" also
a skip-gram model with negative sampling that is not compact.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, Unpack, overload

from .._base.checks import InputError, InputTypeError, PathLike, whole_number
from .._base.destination import Destination
from .._base.notices import note
from .._base.threads import long_running
from ..corpus.vocabulary import is_word
from ..settings import ReadingOptions
from ..text.labelled import Labelled
from ..text.tokenizer import Word
from ..vectors import Model, Vectors, as_vectors
from .contents import contents
from .corpora import corpora_of
from .document import Page, assemble
from .lexicon import PageWords

__all__ = ["Page", "explore"]

Sets: TypeAlias = Vectors | PathLike | Mapping[Any, Vectors | PathLike]
MAX_PAGE_WORDS = 200_000  # At 100 dimensions such a page takes 30 MB, and a browser some seconds to open it.


def page_destination(path: PathLike) -> Destination:
    """Refuse a path that is not named as a page or cannot be written, before any long work is spent on it."""
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise InputError(f"{path} must end in .html, or browsers will not show it as a page")
    return Destination.of(path)


def _named(vectors: Sets, destination: Destination | None) -> dict[str, Vectors]:
    is_several = isinstance(vectors, Mapping) and not isinstance(vectors, Vectors)  # One set is a mapping too.
    given: Any = vectors if is_several else {"vectors": vectors}
    if destination:
        destination.protect(each for each in given.values() if isinstance(each, str | os.PathLike))
    sets = {str(name): as_vectors(each) for name, each in given.items()}
    if not sets or len(sets) < len(given):
        raise InputError("a dict of vectors needs at least one set, and a different name for each")
    if isinstance(vectors, str | os.PathLike):
        return {Path(vectors).stem: sets["vectors"]}
    return {vectors.settings.method: vectors} if isinstance(vectors, Model) else sets


class _PageOptions(ReadingOptions, total=False):
    corpus: Any
    labelled: Labelled | PathLike | None
    title: str | None
    word: Word | None
    max_words: int
    threads: int | None
    progress: bool | None


@overload
def explore(vectors: Sets, path: None = None, **options: Unpack[_PageOptions]) -> Page: ...
@overload
def explore(vectors: Sets, path: PathLike, **options: Unpack[_PageOptions]) -> Path: ...
@long_running
def explore(
    vectors: Sets,
    path: PathLike | None = None,
    *,
    corpus: Any = None,
    labelled: Labelled | PathLike | None = None,
    title: str | None = None,
    word: Word | None = None,
    max_words: int = 20_000,
    threads: int | None = None,
    progress: bool | None = None,
    **reading: Unpack[ReadingOptions],
) -> Page | Path:
    """Make a page for searching, mapping and comparing vectors. It is one file that works offline.

    Args:
        vectors: Vectors or their file, or a dict of several by name. Sets may differ in words and dimensions.
        path: Where to write the page. The path is returned. With none, the result displays in a trusted notebook, and
            its `html` is the document.
        corpus: The text behind the vectors, as a `Corpus` or any source of one, or a dict of those with the sets'
            names. The page then holds up to three passages for each word, with ten tokens on each side and whatever
            the tokeniser dropped between them. A corpus whose words show another tokeniser than its set's is refused.
            Vectors from other text may have a few such words, like GloVe's "n't", and those get no count.
        labelled: Documents and their labels, to colour words by the label that uses them most.
        title: The page's name, in its header and on the browser's tab.
        word: The word that the page opens on. By default, a frequent word that is no function word.
        max_words: How many words the page holds, the most frequent; at most 200,000. Neighbours are sought among
            these alone, and no n-grams are kept to compose an unseen word.
        **reading: How to read `corpus`, as for `Corpus.build`. By default, it is split and tokenised as each set's
            own was. If some sets do not record that, as those from other tools do not, `tokenizer` is for them alone.
    """
    if not isinstance(title, str | None):
        raise InputTypeError(f"title must be a string, not {title!r}")
    if word is not None and not is_word(word):
        raise InputTypeError(f"word must be one word, not {word!r}")
    max_words = whole_number("max_words", max_words, 1)
    destination = None if path is None else page_destination(path)
    if reading and corpus is None:
        raise InputTypeError(f"{next(iter(reading))}= says how to read a corpus; add corpus=, or leave it out")
    sets = _named(vectors, destination)
    if min(max_words, max(map(len, sets.values()))) > MAX_PAGE_WORDS:
        raise InputError(f"a page holds at most {MAX_PAGE_WORDS:,} words; lower max_words")
    words = PageWords(list(sets.values()), max_words)
    opening = None if word is None else words.find(word)
    corpora, sources = ([], {}) if corpus is None else corpora_of(sets, corpus, destination, **reading)
    data = contents(sets, words, corpora, sources, labelled) | {"title": title, "opening": opening}
    if words.left_out:
        note(f"The page holds the first {words.size:,} words and leaves out {words.left_out:,}")
    if corpus is not None:
        note("The page holds passages of the corpus, which anyone who gets it can read")
    page = assemble(data)
    if destination is None:
        return page
    with destination.draft() as draft:
        draft.write_bytes(page.html.encode())
    return Path(destination).expanduser()
