"""What stands in for `sklearn.svm`."""

from fastlearn._elsewhere import refusal
from fastlearn._linear import LinearSVC

__all__ = ["LinearSVC"]
__getattr__ = refusal(__name__)
