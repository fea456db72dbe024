"""Scores for classifiers."""
