"""The errors that a user can put right, and checks of a caller's arguments that say what would do instead."""

import codecs
import difflib
import importlib
import math
import numbers
import os
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


class UserError(Exception):
    """What fastvec raises on purpose. A command prints its message alone, and gives a traceback for any other error."""


class InputError(UserError, ValueError):
    pass


class InputTypeError(UserError, TypeError):
    pass


class InputKeyError(UserError, KeyError):
    def __str__(self) -> str:
        """A `KeyError` would put its message in quotes."""
        return str(self.args[0])


class MissingPackageError(UserError, ImportError):
    pass


def whole_number(name: str, value: object, lowest: int, highest: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputTypeError(f"{name} must be a whole number, not {value!r}")
    real_number(name, value, lowest, highest)
    return int(value)


def real_number(name: str, value: Any, lowest: float = -math.inf, highest: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputTypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not math.isfinite(number):
        raise InputError(f"{name} must be finite, not {value}")
    if not lowest <= number <= highest:
        allowed = f"at least {lowest:,}" if highest == math.inf else f"from {lowest:,} to {highest:,}"
        raise InputError(f"{name} must be {allowed}, not {value}")
    return number


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_decoding(encoding: str, errors: str) -> None:
    try:
        codecs.lookup_error(errors)
    except LookupError:
        raise InputError(f"errors must be a name such as 'strict' or 'replace', not {errors!r}") from None
    try:
        "a".encode(encoding, "ignore")  # Unlike `codecs.lookup`, this refuses those that are not for text.
    except (LookupError, UnicodeError):
        raise InputError(f"encoding must be a name such as 'utf-8' or 'latin-1', not {encoding!r}") from None


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The end of a message that offers close spellings, if there are any."""
    close = difflib.get_close_matches(typed, list(known), n=3, cutoff=0.7)
    return f"; did you mean {' or '.join(map(repr, close))}?" if close else ""


def import_extra(module: str, extra: str) -> Any:
    """Import a package that only one of fastvec's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingPackageError(
            f'{module.partition(".")[0]} is needed for this; in a clone of fastvec, run: pip install ".[{extra}]"'
        ) from error
