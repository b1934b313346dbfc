"""Scores for any `Vectors`, trained here or loaded."""

from ..text.labelled import Labelled
from .bias import rank_along, weat
from .labels import probe, purity
from .pmi import pmi_fit
from .summary import report
from .words import analogies, similarity

__all__ = ["Labelled", "analogies", "pmi_fit", "probe", "purity", "rank_along", "report", "similarity", "weat"]
