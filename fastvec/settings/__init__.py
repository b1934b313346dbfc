"""Every training option, declared once. Checks, flags, `help`, types and saved metadata all come from `methods`."""

from .classifier import ClassifierOptions, ClassifierSettings
from .keywords import TrainOptions
from .methods import (
    METHODS,
    CbowSettings,
    CooccurrenceSettings,
    DescentSettings,
    GloveSettings,
    MethodSettings,
    Settings,
    SkipgramSettings,
    SvdSettings,
    Word2VecSettings,
    checked_options,
    make_settings,
    options_of,
)
from .reading import READING_OPTIONS, AskingOptions, Columns, ReadingOptions
from .signature import lists_options

__all__ = [
    "METHODS",
    "READING_OPTIONS",
    "AskingOptions",
    "CbowSettings",
    "ClassifierOptions",
    "ClassifierSettings",
    "Columns",
    "CooccurrenceSettings",
    "DescentSettings",
    "GloveSettings",
    "MethodSettings",
    "ReadingOptions",
    "Settings",
    "SkipgramSettings",
    "SvdSettings",
    "TrainOptions",
    "Word2VecSettings",
    "checked_options",
    "lists_options",
    "make_settings",
    "options_of",
]
