"""Scores for any `Vectors`, trained here or loaded."""

from ..text.labelled import Labelled
from .bias import WeatScore, rank_along, weat
from .labels import ProbeScore, PurityScore, probe, purity
from .pmi import PmiFit, pmi_fit
from .summary import report
from .words import AnalogyScore, SimilarityScore, analogies, similarity

__all__ = [
    "AnalogyScore",
    "Labelled",
    "PmiFit",
    "ProbeScore",
    "PurityScore",
    "SimilarityScore",
    "WeatScore",
    "analogies",
    "pmi_fit",
    "probe",
    "purity",
    "rank_along",
    "report",
    "similarity",
    "weat",
]
