"""The names by which files are cited. An index or a page is made to be shipped, so it keeps no absolute path."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from ..text.batches import Origin


def _absolute(origin: Origin) -> PurePath | None:
    """The absolute path with which the origin's name ends, as "a.txt in /data/b.zip" does, if there is one."""
    path = origin.path or origin.name or ""  # An open file has only a name.
    if not f" in {origin.name}".endswith(f" in {path}"):
        return None
    # A stored corpus may be from another platform.
    parsed = PureWindowsPath(path) if PureWindowsPath(path).drive else PurePath(path)
    return parsed if parsed.root else None


def folders_of(source: Any) -> set[PurePath]:
    """The folders that a source or a list of them names, or in which a file lies or a glob begins.

    A generator is spent, so its files are cited by their own names.
    """
    if not isinstance(source, str | os.PathLike):
        parts = source if isinstance(source, list | tuple) else ()
        return {Path(part).expanduser() for part in parts if isinstance(part, os.PathLike)}
    path = Path(source).expanduser()
    if path.exists():
        return {path if path.is_dir() else path.parent}
    return {PurePath(*takewhile(lambda part: not set(part) & set("*?["), path.parts))}


def shared_folder(origins: Sequence[Origin]) -> set[PurePath]:
    """A corpus does not record its source, so the folder that its files share stands in.

    Files that share only a folder at the top of a disk, such as /home, were separate sources.
    """
    parents = [path.parent for path in map(_absolute, origins) if path]
    if not parents:
        return set()
    levels = zip(*(parent.parts for parent in parents), strict=False)
    shared = type(parents[0])(*(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)))
    return {shared} if len(shared.parts) > 2 else set()


def cited_name(origin: Origin, folders: set[PurePath]) -> str | None:
    """Its name, with an absolute path cut to the part below the nearest of `folders`, or else to the file's name."""
    if not origin.name or not (path := _absolute(origin)):
        return origin.name
    folder = next((parent for parent in path.parents if parent in folders), path.parent)
    return origin.name.removesuffix(origin.path or origin.name) + path.relative_to(folder).as_posix()


def short_names(origins: Sequence[Origin]) -> list[str | None]:
    """Each file's own name, even if it was given by a relative path. Only namesakes keep the folders that part them."""
    absolute = [origin._replace(name=_absolute_name(origin)) for origin in origins]
    names = [cited_name(origin, set()) for origin in absolute]
    files = Counter(name for name, _ in set(zip(names, (origin.path for origin in origins), strict=True)))
    folders = shared_folder([origin for origin, name in zip(absolute, names, strict=True) if files[name] > 1])
    return [
        cited_name(origin, folders) if files[name] > 1 else name for origin, name in zip(absolute, names, strict=True)
    ]


def _absolute_name(origin: Origin) -> str | None:
    """Its name as if its file had been given by its absolute path."""
    if not origin.name or _absolute(origin):
        return origin.name
    if not origin.path:  # An open file. Windows' rules know both kinds of slash.
        return PureWindowsPath(origin.name).name
    # The name of an archive's member comes first, and " in " may also be part of any file's or folder's name.
    pieces = origin.name.split(" in ")
    whole = PureWindowsPath(origin.path).parts
    for count in range(len(pieces)):
        typed = tuple(part for part in PureWindowsPath(" in ".join(pieces[count:])).parts if part != "..")
        if whole[-len(typed) :] == typed:
            return " in ".join([*pieces[:count], origin.path])
    return origin.path
