"""The `spa-tui` command: a file per subcommand, each importing what it needs only when it runs."""

import os
import sys

from spa_core.errors import InputError
from tui.cli.console import fail

INTERRUPTED = 130
BROKEN_PIPE = 141


def main() -> None:
    """Run the command line, and leave without waiting for background work."""
    status = 0
    try:
        from tui.cli.commands import app  # here, so that an early Ctrl-C is handled too

        try:
            app()
        except SystemExit as exit_:
            status = int(exit_.code or 0)
        sys.stdout.flush()
    except InputError as error:
        status = fail(str(error))
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        status = BROKEN_PIPE
    except MemoryError:
        status = fail("Out of memory. Try a shorter log or fewer predictors.")
    except OSError as error:
        status = fail(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")
    sys.stderr.flush()
    os._exit(status)
