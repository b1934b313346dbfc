"""The one way to write a file: whole or not at all, and never over a file that the same call reads."""

import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from . import atomic
from .atomic import sweep, temporary
from .checks import InputError, PathLike
from .locks import Lock

_TAG = "[0-9a-f]" * 8  # The random part of a draft's name, as a pattern.
_PUBLISHING = Lock()  # Threads that copy into one file must take turns.


def _status(path: PathLike) -> os.stat_result:
    """Standard input, which is named "-", may have been redirected from a file."""
    return os.fstat(sys.stdin.fileno()) if str(path) == "-" else Path(path).expanduser().stat()


def _real_path(path: Path) -> Path:
    """On Windows, `resolve` names an existing file by its handle, and another writer may just have renamed it."""
    return path.resolve() if path.is_symlink() else path.parent.resolve() / path.name


def free_name(path: Path) -> Path:
    """This name if nothing has it, or else the first of a.1.txt, a.2.txt and so on that is free."""
    numbered = (path.with_suffix(f".{number}{path.suffix}") if number else path for number in count())
    return next(name for name in numbered if not os.path.lexists(name))


class Destination(os.PathLike[str]):
    """A file that a call will write. Make it before any long work: it raises at once if the file cannot be written.

    It serves as a path, so what it knows of the call's inputs goes with it to whoever writes.

    Args:
        in_place: Write into an existing file or pipe, so that its links and open handles get the content too.
        lasts: Whether the file is to outlive the process, and so must reach the disk before it is published.
    """

    def __init__(
        self, path: PathLike, inputs: Iterable[PathLike] = (), in_place: bool = False, lasts: bool = True
    ) -> None:
        self._name = os.fspath(path)
        self._in_place = in_place
        self._lasts = lasts
        self._inputs: list[PathLike] = []
        given = Path(path).expanduser()
        mode = stat.S_IFREG
        with suppress(OSError):  # One look only, since another writer may be replacing the file.
            mode = given.stat().st_mode
        self._is_stream = not stat.S_ISREG(mode)
        if stat.S_ISDIR(mode) or (self._is_stream and not in_place):
            raise IsADirectoryError(f"cannot write {path}: it is a folder or a device; give a file's name")
        self.path = given if self._is_stream else _real_path(given)
        # A pipe's folder, such as /dev, takes no drafts.
        self._folder = Path(tempfile.gettempdir()) if self._is_stream else self.path.parent
        try:
            tempfile.TemporaryFile(dir=self._folder, prefix=".").close()
        except OSError as error:
            raise type(error)(f"cannot write {path}: {error.strerror}; choose a writable folder that exists") from None
        self.protect(inputs)

    @classmethod
    def of(cls, path: PathLike) -> "Destination":
        return path if isinstance(path, cls) else cls(path)

    def __fspath__(self) -> str:
        return self._name

    def __str__(self) -> str:
        return self._name

    def is_same_file(self, other: PathLike) -> bool:
        """Under whatever name or link."""
        with suppress(OSError, ValueError):
            return os.path.samestat(self.path.stat(), _status(other))
        return False

    def protect(self, inputs: Iterable[PathLike]) -> None:
        """Note more files that the call reads, and raise if this is one of them."""
        for path in inputs:
            self._inputs.append(path)
            if self.is_same_file(path):
                raise InputError(f"{self} is also an input; write under another name")

    def sibling(self, path: PathLike) -> "Destination":
        """Another file that the same call writes."""
        return Destination(path, self._inputs)

    def remove_abandoned_drafts(self) -> None:
        """Clear the folder of the drafts that killed runs left there."""
        sweep(self._folder, f".*.{_TAG}.part")

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A hidden file to write, which becomes the destination only if the block ends well."""
        self.remove_abandoned_drafts()
        # A long name is cut, to leave room for the additions within the 255 bytes that a name may have.
        with temporary(self._folder / f".{self.path.name[:50]}.{secrets.token_hex(4)}.part") as draft:
            yield draft
            if self._is_stream:
                self._copy(draft)
                return
            if self._lasts:
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            try:
                with _PUBLISHING:
                    self._publish(draft)
            except OSError as error:
                kept = draft.rename(free_name(self._folder / f"new-{self.path.name[-50:]}"))
                raise type(error)(
                    f"cannot replace {self} ({error.strerror}); the new file is whole and is kept as {kept}. "
                    "Close whatever uses the old file, then rename the new one"
                ) from error

    def _publish(self, draft: Path) -> None:
        """An empty file has nothing to lose, and whoever made it may hold it open, as `NamedTemporaryFile` does."""
        try:
            old = self.path.stat()
        except FileNotFoundError:
            atomic.replace(draft, self.path)
            return
        if self._in_place or (old.st_size == 0 and os.access(self.path, os.W_OK)):
            self._copy(draft)
        else:
            draft.chmod(stat.S_IMODE(old.st_mode))
            atomic.replace(draft, self.path)

    def _copy(self, draft: Path) -> None:
        with draft.open("rb") as source, open(self.path, "wb", opener=atomic.opener) as file:
            shutil.copyfileobj(source, file)
            if not self._is_stream:
                file.truncate()
                os.fsync(file.fileno())
