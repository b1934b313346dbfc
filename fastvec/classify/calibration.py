"""From a text's hidden vector to its labels' probabilities, and the fit that makes those mean what they say."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.locks import cached_property

Float64Array: TypeAlias = NDArray[np.float64]
Logits: TypeAlias = Callable[[NDArray[np.float32], NDArray[np.float32]], Float64Array]  # From scores and coverage.
_SPREADS = np.array([0.3, 2, 3, 2, 0.5])  # Of the fit's Gaussian prior, which steadies it where few texts are held out.
_LOWEST = np.array([0.02, 0, 0, -np.inf, -np.inf])  # However little the scores tell, a higher one is always better.
_OUTLIERS = 0.045  # The share of new texts that are taken to be out of scope.
_OUTLIER_STEP = 3
_TOLERANCE = 0.005  # A step of the fit that moves no number by more is its last.


class Calibration(NamedTuple):
    """logit = base + scale * score + lead * relative score + (shift - correction * base) * coverage.

    `base` is the logit of a label's base rate. A relative score is score / sqrt(1 + highest**2), with the text's
    highest score, and lets a clear lead count even where all scores are low. Rare labels are learned less well, so
    `lead` runs from the commonest label's to the rarest's. `coverage` is the squared length of the text's bag, from 0
    to 1. With nothing known the scores are 0 too, and the base rates remain.
    """

    scale: float = 0.4
    common_lead: float = 1.2
    rare_lead: float = 2.5
    shift: float = 0.0
    correction: float = 0.2

    def for_labels(self, base: Float64Array, offsets: Float64Array) -> Logits:
        """For labels with these base rates, whose logits are `offsets` where nothing is known."""
        leads = self.common_lead + (self.rare_lead - self.common_lead) * _label_rarity(base)
        shifts = self.shift - self.correction * base
        return lambda scores, coverage: (
            offsets + self.scale * scores + leads * _relative(scores) + shifts * coverage[:, None]
        )


def _label_rarity(base: NDArray[Any]) -> NDArray[Any]:
    """From 0 for the commonest label up to 1 for the rarest, unless those are about as common."""
    return np.asarray((base.max() - base) / max(np.ptp(base), 2))


def _relative(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(scores / np.hypot(1, scores.max(axis=1, keepdims=True)))


class LabelCounts(NamedTuple):
    """How many of so many texts have each label, by their weights."""

    counts: Float64Array
    texts: float

    def plus(self, other: "LabelCounts", places: list[int]) -> "LabelCounts":
        """The other's label k is label places[k] here."""
        return LabelCounts(self.counts + np.bincount(places, other.counts, len(self.counts)), self.texts + other.texts)

    def base_logits(self, exclusive: bool) -> Float64Array:
        """A label that none or all have counts as half a text off."""
        rates = np.clip(self.counts, 0.5, self.texts - 0.5) / self.texts
        return np.asarray(np.log(rates) if exclusive else np.log(rates / (1 - rates)))

    def balancing_odds(self, exclusive: bool) -> Float64Array:
        """Even odds for each of many independent labels would give a text half of them, so those rise only halfway."""
        return np.asarray(np.exp(-self.base_logits(exclusive) / (1 if exclusive else 2)))


def log_probabilities(logits: NDArray[Any], exclusive: bool) -> NDArray[Any]:
    if not exclusive:
        return np.asarray(np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits))))
    logits = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def log_odds(logs: Float64Array, label: int, exclusive: bool) -> Float64Array:
    """ln p - ln(1 - p) for one label, from every label's ln p. It holds where p rounds to 1."""
    if exclusive and logs.shape[1] > 1:
        return np.asarray(logs[:, label] - np.logaddexp.reduce(np.delete(logs, label, axis=1), axis=1))
    return np.asarray(logs[:, label] - np.log(1e-300 - np.expm1(logs[:, label])))


class HeldOut(NamedTuple):
    """Texts that were not trained on. `scores` and `truth` have a column for each label."""

    scores: NDArray[np.float32]
    coverage: NDArray[np.float32]
    truth: NDArray[Any]
    weights: NDArray[np.float32]


def _with_outliers(held: HeldOut, base: NDArray[np.float32]) -> tuple[HeldOut, NDArray[np.float32]]:
    """With some of the texts again as if their own label did not exist, and what to add to the logits for that.

    New texts may be out of scope, and no training text is. These stand in for such texts, and should get the base
    rates. (This is outlier exposure.)
    """
    scores, coverage, truth, weights = (part[::_OUTLIER_STEP] for part in held)
    absent = np.where(truth, np.float32(-1e4), np.float32(0))
    rates = np.exp(log_probabilities(base + absent, True))
    outliers = np.where(truth, 0, scores), coverage, rates, weights * np.float32(_OUTLIERS * _OUTLIER_STEP)
    joined = HeldOut(*map(np.concatenate, zip(held, outliers, strict=True)))
    return joined, np.concatenate([np.zeros_like(held.scores), absent])


def calibrated(held: HeldOut, base: Float64Array, exclusive: bool, least_scale: float) -> Calibration:
    """The calibration under which the held-out labels are likeliest, by Newton's method. The loss is convex."""
    base32 = offsets = base.astype(np.float32)
    if exclusive:
        held, absent = _with_outliers(held, base32)
        offsets = base32 + absent
    coverage = held.coverage[:, None]
    weights = held.weights[:, None]
    relative = _relative(held.scores)
    rarity = _label_rarity(base32).astype(np.float32)
    rare = rarity * relative
    terms = np.stack(np.broadcast_arrays(held.scores, relative - rare, rare, coverage, -base32 * coverage))
    usual = np.array(Calibration())
    lowest = np.maximum(_LOWEST, [least_scale, *_LOWEST[1:]])

    def loss_at(point: Float64Array) -> tuple[float, NDArray[np.float32]]:
        logits = np.tensordot(point.astype(np.float32), terms, 1) + offsets
        logs = log_probabilities(logits, exclusive)
        own = logs * held.truth if exclusive else logs - logits * ~held.truth  # ln(1 - p) = ln p - logit
        return np.sum(((point - usual) / _SPREADS) ** 2) / 2 - np.sum(weights * own, dtype=np.float64), np.exp(logs)

    point = np.maximum(usual, lowest)
    loss, chances = loss_at(point)
    for _ in range(30):
        centred = terms - np.einsum("ktl,tl->kt", terms, chances)[:, :, None] if exclusive else terms
        flat = centred.reshape(len(point), -1)
        variances = weights * (chances if exclusive else chances * (1 - chances))
        gradient = flat @ (weights * (chances - held.truth)).ravel() + (point - usual) / _SPREADS**2
        curvature = (flat * variances.ravel()) @ flat.T + np.diag(_SPREADS**-2)
        step = np.zeros(len(point))
        is_free = (point > lowest + 0.01) | (gradient < 0)  # The others are pressed against their bounds.
        step[is_free] = np.linalg.solve(curvature[is_free][:, is_free], gradient[is_free])
        while np.abs(step).max() > _TOLERANCE:
            trial = np.maximum(point - step, lowest)
            trial_loss, chances = loss_at(trial)
            if trial_loss <= loss:
                break
            step /= 2
        else:
            break
        point = trial
        loss = trial_loss
    return Calibration(*point.tolist())


@dataclass(frozen=True, eq=False)
class OutputLayer:
    """Label c scores weights[c] . hidden. If the labels are `exclusive`, a text has exactly one.

    Attributes:
        rows, distinct: The labels' counts with every copy, and as training and calibration counted them. So copies
            multiply a label's odds, as a class weight does.
        class_weights: What each label's odds are multiplied by. A loss with those weights has that as its optimum.
    """

    weights: NDArray[np.float32]
    exclusive: bool
    rows: LabelCounts
    distinct: LabelCounts
    class_weights: Float64Array
    calibration: Calibration

    @property
    def is_balanced(self) -> bool:
        return np.allclose(self.class_weights, self.rows.balancing_odds(self.exclusive), rtol=1e-9, atol=0)

    @cached_property
    def _logits(self) -> Logits:
        offsets = self.rows.base_logits(self.exclusive) + np.log(self.class_weights)
        return self.calibration.for_labels(self.distinct.base_logits(self.exclusive), offsets)

    def log_probabilities(self, hidden: NDArray[np.float32]) -> Float64Array:
        """For each text and label. The last number of a hidden vector is how much of its text is known."""
        return log_probabilities(self._logits(hidden[:, :-1] @ self.weights.T, hidden[:, -1]), self.exclusive)
