"""The flags of commands that draw, and the writing of their pictures."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._base.checks import InputError, one_of
from .._base.destination import Destination
from ..plot.canvas import blank_figure, lettering
from . import flags


def add_font(parser: ArgumentParser) -> None:
    parser.add_argument("--font", type=flags.Input, help="a font's name or file, for scripts that the usual one lacks")


def _format_of(path: Destination) -> str:
    return Path(path).suffix[1:].lower() or "png"


def save_figure(figure: Any, path: Destination) -> None:
    with path.draft() as draft:
        figure.savefig(draft, format=_format_of(path))


def drawing(options: Namespace, picture: Callable[..., Any]) -> Callable[[Any], None]:
    """What to do with the result for --plot. Whatever could stop the picture comes out now, before the long work."""
    if "output" not in options:
        if "font" in options:
            raise InputError("--font applies to the picture; add --plot FILE, or leave it out")
        return lambda _: None
    path, font = flags.output_of(options), getattr(options, "font", None)
    one_of("the picture's format", _format_of(path), blank_figure((1, 1)).canvas.get_supported_filetypes())
    lettering([], font)
    return lambda result: save_figure(picture(result, font=font), path)
