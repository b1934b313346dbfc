"""Text classifiers. Only `classifier`, `scorer` and `train` load without Numba, and they import the rest on use."""

from .classifier import Classifier
from .train import train_classifier

__all__ = ["Classifier", "train_classifier"]
