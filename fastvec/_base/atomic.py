"""Writing a file so that it is either whole or as it was."""

import glob
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def check_destination(path: PathLike) -> Path:
    """The real path of a file that can be written. Call it before long work."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a device; give a file's name")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror}; choose a writable folder that exists") from None
    return target


def drafts_of(target: Path) -> Iterator[Path]:
    return target.parent.glob(f".{glob.escape(target.name)}.????????.part")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only if the block ends well."""
    target = check_destination(path)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
