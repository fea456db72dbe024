"""Losses, as the learner sees them: the slope of a row's loss with respect to each of its scores."""

import math

import numpy as np

from fastlearn._compile import F32, Float, I32In, Int, inlined

LOG, HINGE, SQUARED_HINGE = range(3)
#: These two set the classes against each other; the first three judge each score alone.
SOFTMAX, CRAMMER_SINGER = range(3, 5)


@inlined
def slope(loss: int, margin: Float) -> Float:
    """The derivative of a loss at `margin`, a score that is signed so that more is better."""
    if loss == LOG:
        return np.float32(-1) / (np.float32(1) + math.exp(min(margin, np.float32(50))))
    if loss == HINGE:
        return np.float32(-1) if margin < 1 else np.float32(0)
    return min(margin - np.float32(1), np.float32(0))


@inlined
def fill_slopes(loss: int, scores: F32, labels: I32In, slopes: F32) -> None:
    """Fill `slopes` for a row with the given true classes."""
    if loss == SOFTMAX:
        top, total = scores[0], np.float32(0)
        for k in range(scores.size):
            top = max(top, scores[k])
        for k in range(scores.size):
            slopes[k] = math.exp(scores[k] - top)
            total += slopes[k]
        for k in range(scores.size):
            slopes[k] /= total
        slopes[labels[0]] -= 1
    elif loss == CRAMMER_SINGER:
        true = np.int64(labels[0])
        rival: Int = np.int64(true == 0)
        for k in range(scores.size):
            slopes[k] = 0
            rival = k if k != true and scores[k] > scores[rival] else rival
        slopes[true] = slope(HINGE, scores[true] - scores[rival])
        slopes[rival] = -slopes[true]
    else:
        for k in range(scores.size):
            slopes[k] = -slope(loss, -scores[k])
        for k in labels:
            slopes[k] = slope(loss, scores[k])
