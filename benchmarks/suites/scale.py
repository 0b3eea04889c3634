"""The default line-up on synthetic logs of every shape: library, command line and screen."""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.driving import LEFT, at_the_end, key_milliseconds, peak_megabytes
from benchmarks.report import Figure, best_seconds
from benchmarks.terminal import COMMAND
from spa_core import evaluate, read_log

_SHAPES = {
    "100 events": "--length 100",
    "100,000 events": "--length 100000",
    "10,000 users of 5 events": "--length 5 --users 10000",
    "100,000 events, 2 actions": "--length 100000 --alphabet 2",
    "100,000 events, most of them new": "--length 100000 --alphabet 1000000 --filler 0.9",
    "10 million events, 100 users": "--length 100000 --users 100",
}


def measure(data: Path) -> Iterator[Figure]:
    evaluate(read_log("editor"))  # loads the machine code
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, options in _SHAPES.items():
            with path.open("wb") as file:
                generating = [*COMMAND, "generate", "--noise", "0.1", *options.split()]
                subprocess.run(generating, stdout=file, check=True)
            library = best_seconds(partial(evaluate, read_log(path)), 1)
            yield Figure(f"{name}: library", library, "s")
            command = partial(subprocess.run, [*COMMAND, "evaluate", path], capture_output=True)
            yield Figure(f"{name}: command", best_seconds(partial(command, check=True), 1), "s")
            began = time.perf_counter()
            with at_the_end(path) as terminal:
                yield Figure(f"{name}: screen, to the end", time.perf_counter() - began, "s")
                step = key_milliseconds(terminal, LEFT)
                yield Figure(f"{name}: screen, a step", step, "ms", at_most=50)
                yield Figure(f"{name}: screen, peak memory", peak_megabytes(terminal), "MB")
