"""What fastlearn raises and warns of. Every error is a `ValueError`."""


class FastlearnError(ValueError):
    """The base of every error that fastlearn raises on purpose."""


class DataError(FastlearnError):
    """The rows, labels or weights cannot be used. The message names the place and the cause."""


class ModelFileError(FastlearnError):
    """A model file is damaged, is no model file, or comes from a later release."""


class ParameterError(FastlearnError):
    """A setting is unknown, out of range, or at odds with another."""


class NotFittedError(FastlearnError, AttributeError):
    """The estimator has not been trained yet."""


class ConvergenceWarning(UserWarning):
    """A solver stopped short of the optimum, or its steps oscillate."""


class DataWarning(UserWarning):
    """The data can be used, but probably not with the result that was meant."""


class ParameterWarning(UserWarning):
    """A setting has no effect, given the other settings or the data."""
