"""Running the real command, in this process unless it needs one of its own."""

import io
import json
import subprocess
import sys
import threading
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

from tui.cli import run

COMMAND = [sys.executable, "-m", "tui"]


def spa_tui(*arguments, cwd=".", **options):
    """The command's status and output. `options` are those of `in_a_process`.

    Servers take over their process's streams and signals, and a plug-in stays imported, so
    those get a process too.
    """
    words = list(map(str, arguments))
    if options or {"serve", "shell"} & set(words[:1]) or any(".py" in word for word in words):
        return in_a_process(*words, cwd=cwd, **options)
    with (
        chdir(cwd),
        redirect_stdout(io.TextIOWrapper(io.BytesIO())) as output,
        redirect_stderr(io.TextIOWrapper(io.BytesIO())) as errors,
        patch.object(sys, "stdin", None),
        patch.object(sys, "argv", ["spa-tui", *words]),
        patch.object(threading, "excepthook"),
        patch.object(run, "leave") as leave,
        # The command must protect the files that it has read itself, and not those the test has.
        patch.dict("spa_core.files._inputs", clear=True),
    ):
        run.run()
    (status,) = leave.call_args.args
    return subprocess.CompletedProcess(words, status, _written(output), _written(errors))


def _written(stream):
    stream.seek(0)
    return stream.read()


def in_a_process(*arguments, stdin="", **options):
    """As `spa_tui`, in a new process. `stdin` is text or a file; `options` go to `subprocess`."""
    command = [*COMMAND, *map(str, arguments)]
    options["input" if isinstance(stdin, str) else "stdin"] = stdin
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def spa_json(*arguments, **options):
    result = spa_tui(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
