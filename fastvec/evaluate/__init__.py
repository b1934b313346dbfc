"""Scores for any `Vectors`, trained here or loaded, and claims about a corpus with their uncertainty."""

from ..text.labelled import Labelled
from .bias import WeatScore, rank_along, weat
from .change import shift
from .comparison import report
from .labels import ClassificationScore, ProbeScore, PurityScore, classification, probe, purity
from .pmi import PmiFit, pmi_fit
from .resampling import stability
from .words import AnalogyScore, SimilarityScore, analogies, similarity

__all__ = [
    "AnalogyScore",
    "ClassificationScore",
    "Labelled",
    "PmiFit",
    "ProbeScore",
    "PurityScore",
    "SimilarityScore",
    "WeatScore",
    "analogies",
    "classification",
    "pmi_fit",
    "probe",
    "purity",
    "rank_along",
    "report",
    "shift",
    "similarity",
    "stability",
    "weat",
]
