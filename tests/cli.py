"""Running the real command in its own process."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "tui"]


def spa_tui(*arguments, stdin="", **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", **options)


def spa_json(*arguments, **options):
    result = spa_tui(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
