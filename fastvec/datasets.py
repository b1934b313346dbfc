"""Public data to start on, downloaded once into the folder that FASTVEC_DATA names, or else the user's cache."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ._base.checks import InputError
from ._base.destination import Destination
from ._base.shipped import shipped_toml
from .corpus import Corpus
from .text.batches import Batch, Kept
from .text.documents import read
from .text.labelled import Labelled
from .text.reading import Reading
from .text.tokenizer import Tokenize

__all__ = ["banking77", "gibbon"]


def _folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(os.environ.get("FASTVEC_DATA") or Path(cache, "fastvec")).expanduser()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fetch(dataset: str) -> dict[Path, dict[str, Any]]:
    """Each of a data set's files, present and verified, with its entry in the catalogue."""
    from http.client import HTTPException
    from urllib.request import urlopen

    folder = _folder() / dataset
    files = {folder / name: entry for name, entry in shipped_toml("datasets.toml")[dataset]["files"].items()}
    for path, entry in files.items():
        if path.exists():
            if _digest(path) != entry["sha256"]:
                raise InputError(
                    f"{path} is not the published file: its SHA-256 differs; delete it to download it again"
                )
            continue
        logging.getLogger("fastvec").info("Downloading %s", entry["url"])
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with Destination(path).draft() as draft, urlopen(entry["url"], timeout=30) as response:
                with draft.open("wb") as file:
                    shutil.copyfileobj(response, file)
                if _digest(draft) != entry["sha256"]:
                    raise OSError("what arrived has the wrong SHA-256")
        except (OSError, HTTPException) as error:
            wanted = ", ".join(f"{other.name} from {files[other]['url']}" for other in files if not other.exists())
            raise OSError(
                f"could not download {path.name} ({error}); put these in {folder}, or in {dataset}/ under "
                f"the folder that FASTVEC_DATA names: {wanted}"
            ) from error
    return files


def gibbon(*, tokenizer: str | Tokenize = "words") -> Corpus:
    """All six volumes of The Decline and Fall of the Roman Empire, with footnotes. A paragraph is a document."""

    def volumes() -> Iterator[Batch]:
        for path, entry in _fetch("gibbon").items():
            reading = Reading(split="paragraph", source_format="gutenberg", encoding=entry["encoding"])
            batches = read(path, reading).kept().batches
            origin = batches[0].origin._replace(name=f"gibbon/{path.name}")
            yield from (batch._replace(origin=origin) for batch in batches)

    return Corpus.build(Kept(list(volumes())), tokenizer=tokenizer)


def banking77() -> tuple[Labelled, Labelled]:
    """The training and test sets of PolyAI's customer queries, with 77 intents (Casanueva et al. 2020, CC BY 4.0)."""
    training, test = (Labelled.read(path, "text", "category") for path in _fetch("banking77"))
    return training, test
