"""What stands in for `sklearn.feature_extraction`."""

from fastlearn.feature_extraction import text
