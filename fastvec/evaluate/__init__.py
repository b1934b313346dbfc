"""Scores for any `Vectors`, trained here or loaded."""

from .bias import along, weat
from .labels import Labelled, probe, purity
from .pmi import pmi_fit
from .summary import report
from .words import analogies, similarity

__all__ = ["Labelled", "along", "analogies", "pmi_fit", "probe", "purity", "report", "similarity", "weat"]
