"""The exceptions that callers are expected to handle."""


class InputError(ValueError):
    """A file, name or value cannot be used. The message names the cause and the way out."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""


class PredictorError(InputError):
    """A user's own predictor failed. The message names its class, the error, the file and line."""
