"""Loss functions. A learner needs only the derivative of a row's loss with respect to each of its scores."""

import math

import numpy as np

from fastlearn._compile import F32, Float, I32In, Int, inlined

LOG, HINGE, SQUARED_HINGE = range(3)
#: These two are multi-class losses over all the scores. The first three apply to each score alone (one-vs-rest).
SOFTMAX, CRAMMER_SINGER = range(3, 5)


@inlined
def loss_derivative(loss: int, margin: Float) -> Float:
    """The derivative of a loss with respect to the margin y × score, where y is +1 or -1."""
    if loss == LOG:
        return np.float32(-1) / (np.float32(1) + math.exp(min(margin, np.float32(50))))
    if loss == HINGE:
        return np.float32(-1) if margin < 1 else np.float32(0)
    return min(margin - np.float32(1), np.float32(0))


@inlined
def fill_derivatives(loss: int, scores: F32, labels: I32In, derivatives: F32) -> None:
    """Fill `derivatives` for a row with the given true classes."""
    if loss == SOFTMAX:
        top, total = scores[0], np.float32(0)
        for k in range(scores.size):
            top = max(top, scores[k])
        for k in range(scores.size):
            derivatives[k] = math.exp(scores[k] - top)
            total += derivatives[k]
        for k in range(scores.size):
            derivatives[k] /= total
        derivatives[labels[0]] -= 1
    elif loss == CRAMMER_SINGER:
        true = np.int64(labels[0])
        rival: Int = np.int64(true == 0)
        for k in range(scores.size):
            derivatives[k] = 0
            rival = k if k != true and scores[k] > scores[rival] else rival
        derivatives[true] = loss_derivative(HINGE, scores[true] - scores[rival])
        derivatives[rival] = -derivatives[true]
    else:
        for k in range(scores.size):
            derivatives[k] = -loss_derivative(loss, -scores[k])
        for k in labels:
            derivatives[k] = loss_derivative(loss, scores[k])
