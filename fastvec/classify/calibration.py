"""From a text's hidden vector to its labels' probabilities, and the fit that makes those mean what they say."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.locks import cached_property

Float64Array: TypeAlias = NDArray[np.float64]
_SPREADS = np.array([0.3, 2, 3, 2, 0.5])  # Of the fit's Gaussian prior, which steadies it where few texts are held out.
_LOWEST = np.array([0.02, 0, 0, -np.inf, -np.inf])  # However little the scores tell, a higher one is always better.


class Calibration(NamedTuple):
    """logit = base + scale * score + lead * relative score + (shift - correction * base) * known.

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


def _label_rarity(base: NDArray[Any]) -> NDArray[Any]:
    """From 0 for the commonest label up to 1 for the rarest, unless those are about as common."""
    return np.asarray((base.max() - base) / max(np.ptp(base), 2))


def _relative(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(scores / np.hypot(1, scores.max(axis=1, keepdims=True)))


def base_logits(counts: Float64Array, texts: float, exclusive: bool) -> Float64Array:
    """`counts` has how many of the texts have each label. A label that none or all have counts as half a text off."""
    rates = np.clip(counts, 0.5, texts - 0.5) / texts
    return np.asarray(np.log(rates) if exclusive else np.log(rates / (1 - rates)))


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
    truth: NDArray[np.bool_]
    weights: NDArray[np.float32]


def calibrated(held: HeldOut, base: Float64Array, exclusive: bool) -> Calibration:
    """The calibration under which the held-out labels are likeliest, by Newton's method. The loss is convex."""
    coverage = held.coverage[:, None]
    weights = held.weights[:, None]
    base32 = base.astype(np.float32)
    relative = _relative(held.scores)
    rarity = _label_rarity(base32).astype(np.float32)
    rare = rarity * relative
    terms = np.stack(np.broadcast_arrays(held.scores, relative - rare, rare, coverage, -base32 * coverage))
    usual = np.array(Calibration())

    def loss_at(point: Float64Array) -> tuple[float, NDArray[np.float32]]:
        logits = np.tensordot(point.astype(np.float32), terms, 1) + base32
        logs = log_probabilities(logits, exclusive)
        own = logs * held.truth if exclusive else logs - logits * ~held.truth  # ln(1 - p) = ln p - logit
        return np.sum(((point - usual) / _SPREADS) ** 2) / 2 - np.sum(weights * own, dtype=np.float64), np.exp(logs)

    point = usual
    (loss, chances) = loss_at(usual)
    for _ in range(30):
        centred = terms - np.einsum("ktl,tl->kt", terms, chances)[:, :, None] if exclusive else terms
        flat = centred.reshape(len(point), -1)
        variances = weights * (chances if exclusive else chances * (1 - chances))
        gradient = flat @ (weights * (chances - held.truth)).ravel() + (point - usual) / _SPREADS**2
        curvature = (flat * variances.ravel()) @ flat.T + np.diag(_SPREADS**-2)
        step = np.zeros(len(point))
        is_free = (point > _LOWEST + 0.01) | (gradient < 0)  # The others are pressed against their bounds.
        step[is_free] = np.linalg.solve(curvature[is_free][:, is_free], gradient[is_free])
        while np.abs(step).max() > 0.005 and (trial := loss_at(np.maximum(point - step, _LOWEST)))[0] > loss:
            step /= 2
        if not np.abs(step).max() > 0.005:
            break
        point = np.maximum(point - step, _LOWEST)
        (loss, chances) = trial
    return Calibration(*point.tolist())


@dataclass(frozen=True, eq=False)
class OutputLayer:
    """Label c scores weights[c] . hidden. If the labels are `exclusive`, a text has exactly one.

    Attributes:
        counts: How many of the `texts` had each label, by their weights.
        class_weights: What each label's odds are multiplied by. A loss with those weights has that as its optimum.
    """

    weights: NDArray[np.float32]
    exclusive: bool
    counts: Float64Array
    texts: float
    class_weights: Float64Array
    calibration: Calibration

    @cached_property
    def _factors(self) -> tuple[Any, ...]:
        """The logits' coefficients for the scores, the relative scores and the coverage; then their constant term."""
        scale, common_lead, rare_lead, shift, correction = self.calibration
        base = base_logits(self.counts, self.texts, self.exclusive)
        leads = common_lead + (rare_lead - common_lead) * _label_rarity(base)
        return scale, leads, shift - correction * base, base + np.log(self.class_weights)

    def log_probabilities(self, hidden: NDArray[np.float32]) -> Float64Array:
        """For each text and label. The last number of a hidden vector is how much of its text is known."""
        scale, leads, shifts, offsets = self._factors
        scores = hidden[:, :-1] @ self.weights.T
        logits = offsets + scale * scores + leads * _relative(scores) + shifts * hidden[:, -1:]
        return log_probabilities(logits, self.exclusive)
