"""The names by which an index cites its files. It is made to be shipped, so it keeps no absolute path."""

import os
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


def _folder_of(source: str | os.PathLike[str]) -> PurePath:
    """The folder that a source names, or in which its file lies or its glob begins."""
    path = Path(source).expanduser()
    if path.exists():
        return path if path.is_dir() else path.parent
    return PurePath(*takewhile(lambda part: not set(part) & set("*?["), path.parts))


def folders_of(source: Any) -> set[PurePath]:
    """Of a source or a list of them. A generator is spent, so its files are cited by their own names."""
    if isinstance(source, str | os.PathLike):
        return {_folder_of(source)}
    parts = source if isinstance(source, list | tuple) else ()
    return {Path(part).expanduser() for part in parts if isinstance(part, os.PathLike)}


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
