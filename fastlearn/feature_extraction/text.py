"""What stands in for `sklearn.feature_extraction.text`."""

from fastlearn._elsewhere import refusal
from fastlearn._features import CountVectorizer, HashingVectorizer, TfidfVectorizer

__all__ = ["CountVectorizer", "HashingVectorizer", "TfidfVectorizer"]
__getattr__ = refusal(__name__)
