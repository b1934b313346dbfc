"""The folders and small data files that are installed with fastvec."""

import tomllib
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent.parent


def outer_folders() -> list[str]:
    """Where else to look for `kernels` and `data`.

    A checkout keeps them beside the package and links to them. An sdist lacks the links, and so may Git on Windows.
    """
    return [] if (_PACKAGE / "kernels").is_dir() else [str(_PACKAGE.parent)]


def shipped_path(name: str) -> Path:
    data = _PACKAGE / "data"
    return (data if data.is_dir() else _PACKAGE.parent / "data") / name


def shipped_toml(name: str) -> dict[str, Any]:
    return tomllib.loads(shipped_path(name).read_text("utf-8"))
