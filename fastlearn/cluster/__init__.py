"""Training, evaluating and predicting on a Dask cluster. No other package imports Dask.

The work is cut into *lanes*, one for each worker. A lane is a fixed share of the input, and every task is a function
of its arguments alone, so the result does not depend on which worker runs it, or how often.
"""

from fastlearn.cluster._serving import evaluate, predict
from fastlearn.cluster._training import train

__all__ = ["evaluate", "predict", "train"]
