"""The small data files that are installed with fastvec."""

import tomllib
from pathlib import Path
from typing import Any


def shipped_path(name: str) -> Path:
    return Path(__file__).parent.with_name("data") / name


def shipped_toml(name: str) -> dict[str, Any]:
    return tomllib.loads(shipped_path(name).read_text("utf-8"))
