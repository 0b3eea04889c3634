"""Running a command, and turning however it ends into a message and an exit status."""

import errno
import os
import stat
import sys
import threading
from pathlib import Path

from spa_core.errors import OUT_OF_MEMORY, InputError, is_out_of_memory
from tui.cli.console import fail, leave, prepare_streams

INTERRUPTED = 130
BROKEN_PIPE = 141
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)


def run() -> None:
    """Run the command line, and leave without waiting for background work."""
    status = 0
    prepare_streams()
    threading.excepthook = _thread_failed
    try:
        from tui.cli.commands import app  # here, so that an early Ctrl-C is handled too

        try:
            app(_arguments())
        except SystemExit as exit_:
            # Typer turns a closed pipe into the status 1.
            status = BROKEN_PIPE if _is_closed_pipe(exit_.__context__) else int(exit_.code or 0)
        sys.stdout.flush()
    except InputError as error:
        status = fail(str(error))
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception as error:
        if _is_closed_pipe(error):
            status = BROKEN_PIPE
        elif is_out_of_memory(error):
            status = fail(OUT_OF_MEMORY)
        elif isinstance(error, OSError):
            reason = f"{error.strerror or error}."
            usual = "Cannot write the output" if error.errno in _WRITE_ERRORS else None
            place = error.filename or usual
            status = fail(f"{place}: {reason}" if place else reason)
        else:
            raise
    leave(status)


def _arguments() -> list[str]:
    """The arguments for Typer, which on Windows would otherwise expand `--ignore 'View.*'`."""
    homes = ("~/", "~\\") if sys.platform == "win32" else ()  # its shells leave those to us
    return [str(Path.home()) + w[1:] if w.startswith(homes) else w for w in sys.argv[1:]]


def _is_closed_pipe(error: BaseException | None) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None and stat.S_ISFIFO(os.fstat(1).st_mode)
    return isinstance(error, BrokenPipeError)


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    """End the process if a thread ran out of memory, or the command might wait for it for ever."""
    if is_out_of_memory(failure.exc_value):
        leave(fail(OUT_OF_MEMORY))
    threading.__excepthook__(failure)
