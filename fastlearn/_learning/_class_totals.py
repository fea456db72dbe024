"""Counting a stream's rows by class, which its class weights follow."""

from fastlearn._compile import F64, F64In, I32In, I64In, kernel


@kernel(trusts=True)
def count_classes(
    labels: I32In, label_starts: I64In, weights: F64In, totals: F64, factors: F64In, balanced: bool, weighted: F64
) -> None:
    """Add each row to its classes' `totals`, and fill in its weight times its class's factor at that moment."""
    everything, present = 0.0, 0
    for k in range(totals.size if balanced else 0):
        everything, present = everything + totals[k], present + (totals[k] > 0)
    for i in range(weights.size):
        weighted[i] = weights[i]
        for label in labels[label_starts[i] : label_starts[i + 1]]:
            present += totals[label] == 0 and weights[i] > 0
            totals[label] += weights[i]
            everything += weights[i]
            if factors.size:
                weighted[i] *= factors[label]
            elif balanced and weights[i] > 0:
                weighted[i] *= everything / (present * totals[label])
