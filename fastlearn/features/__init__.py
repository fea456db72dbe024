"""Features from text."""

from fastlearn.features._vectorizer import TextVectorizer

__all__ = ["TextVectorizer"]
