"""What stands in for `sklearn.tree`."""

from fastlearn._elsewhere import refusal
from fastlearn._trees import DecisionTreeClassifier, export_text

__all__ = ["DecisionTreeClassifier", "export_text"]
__getattr__ = refusal(__name__)
