"""From labelled rows to a `Predictor`: `prepare` reads a `Corpus`, and `fit` trains a learner on it."""
