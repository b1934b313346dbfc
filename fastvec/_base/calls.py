"""A call's `threads=` and `progress=` hold for all that it does, so they need not be handed down."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from .notices import showing_progress
from .threads import limited_to

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@contextmanager
def running(threads: int | None, progress: bool | None) -> Iterator[None]:
    """None leaves either as the surrounding call has it."""
    with limited_to(threads), showing_progress(progress):
        yield


def long_running(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function with the keyword `threads`, and perhaps `progress`."""

    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        threads: Any = keywords.get("threads")
        progress: Any = keywords.get("progress")
        if threads is None and progress is None:
            return function(*arguments, **keywords)
        with running(threads, progress):
            return function(*arguments, **keywords)

    return run
