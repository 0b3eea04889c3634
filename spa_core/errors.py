"""The exceptions that callers are expected to handle."""

import errno

OUT_OF_MEMORY = "Out of memory. Try a shorter log or fewer predictors."
_SIGNS = (
    "can't start new thread",  # there is no room for its stack
    "failed to map segment",  # nor for a shared library
    "cannot map zero-fill pages",
    "Cannot allocate memory",
    "std::bad_alloc",
)


class InputError(ValueError):
    """A file, name or value cannot be used. The message names the cause and the way out.

    >>> from spa_core import read_log
    >>> read_log("editr")
    Traceback (most recent call last):
    spa_core.errors.InputError: editr: no such file. Did you mean editor?
    """


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it.

    >>> from spa_core import read_log
    >>> def stop(doing, share):
    ...     raise Cancelled
    >>> read_log("editor", progress=stop)
    Traceback (most recent call last):
    spa_core.errors.Cancelled
    """


class PredictorError(InputError):
    """A user's own predictor failed. The message names its class, the error, the file and line.

    >>> from spa_core import adapt
    >>> class Broken:
    ...     def learn(self, action): ...
    ...     def predict(self):
    ...         return 1 / 0
    >>> adapt(Broken)().predict()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    spa_core.errors.PredictorError: ...Broken...ZeroDivisionError...
    """


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether a lack of memory is behind this error, or one that it was raised from."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        from_system = isinstance(error, RuntimeError | ImportError | OSError)
        if from_system and any(sign in str(error) for sign in _SIGNS):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False
