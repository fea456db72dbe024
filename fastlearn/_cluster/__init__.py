"""Training, evaluating, predicting and filtering on a Dask cluster. No other package imports Dask.

The input is dealt into *partitions*, one for each worker. Every task is a function of its arguments alone, so the
result does not depend on which worker runs it, or how often. This package moves rows and models; what is done with
them is the learner's business.
"""

from fastlearn._cluster._filtering import run_on_cluster
from fastlearn._cluster._local import local_cluster
from fastlearn._cluster._pool import Cluster
from fastlearn._cluster._serving import evaluate_on_cluster, predict_on_cluster
from fastlearn._cluster._training import train_on_cluster
