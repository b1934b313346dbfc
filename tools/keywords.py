"""Write fastvec/settings/keywords.py, since a type checker cannot derive a call's keywords from a dataclass."""

from dataclasses import fields
from pathlib import Path
from typing import get_args

from fastvec.settings import ClassifierSettings, ReadingSettings, Settings, keywords

_TEMPLATE = '''"""The declared options, as keywords. `python -m tools.keywords` writes this file; do not edit it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypedDict

Columns: TypeAlias = str | int | Sequence[str | int]  # A name, a position from 0, or a list of those.


class ReadingOptions(TypedDict, total=False):
{reading}

class InferenceOptions(ReadingOptions, total=False):
    """The keywords of a call that answers for each of many texts."""

    threads: int | None
    progress: bool | None


class TrainOptions(ReadingOptions, total=False):
    """The keywords that `fastvec.train` takes as options."""

{training}

class ClassifierOptions(ReadingOptions, total=False):
{classifier}'''


def _lines(settings: type) -> str:
    types = {field.name: str(get_args(field.type)[0] | None) for field in fields(settings)}
    return "".join(f"    {name}: {types[name].replace('collections.abc.', '')}\n" for name in sorted(types))


def source() -> str:
    return _TEMPLATE.format(
        reading=_lines(ReadingSettings), training=_lines(Settings), classifier=_lines(ClassifierSettings)
    )


if __name__ == "__main__":
    Path(keywords.__file__).write_text(source(), "utf-8")
