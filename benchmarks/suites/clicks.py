"""Click logs: the protocol against its oracle, Mixer beside first-order counts, and the screen."""

import csv
import gzip
import importlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.driving import is_current, key_milliseconds, peak_megabytes, until_idle
from benchmarks.report import Figure
from benchmarks.terminal import COMMAND, Terminal
from spa_core import evaluate, read_log

_FIRST_ORDER = "fxl:k=2"


def measure(data: Path) -> Iterator[Figure]:
    """Every figure of this suite."""
    oracle: Any = importlib.import_module("tests.clicks_oracle")
    for name in "diginetica", "yoochoose":
        earlier, later = _files(data, name)
        line_up = [_FIRST_ORDER, "markov", "markov:order=1", "mixer"]
        evaluation = evaluate(
            read_log(later), line_up, protocol="clicks", pretrain=read_log(earlier)
        )
        counts, *markovs, mixer = evaluation.results
        expected = oracle.figures(_sessions(earlier), _sessions(later))
        gap = max(abs(getattr(counts.metrics, key) - value) for key, value in expected.items())
        yield Figure(
            f"{name}: first-order counts, difference from the oracle", gap, "", at_most=1e-9
        )
        yield Figure(f"{name}: Mixer's hit rate at 20", 100 * mixer.merit, "%")
        yield Figure(f"{name}: Mixer's MRR at 20", 100 * mixer.metrics.mrr_at_k, "%")
        lead = 100 * (mixer.merit - max(each.merit for each in markovs))
        yield Figure(f"{name}: Mixer's lead over the better Markov", lead, "points", at_least=0)
        yield Figure(f"{name}: Mixer's CPU time", mixer.seconds, "s")
        yield Figure(f"{name}: Mixer's model", mixer.memory / 1e6, "MB")
    yield from on_the_screen(data)


def on_the_screen(data: Path) -> Iterator[Figure]:
    """The default line-up on diginetica, in a pseudo-terminal."""
    earlier, later = _files(data, "diginetica")
    command = [*COMMAND, "replay", later, "--protocol", "clicks", "--pretrain", earlier, "--paused"]
    with Terminal(command) as terminal:
        yield Figure("diginetica: first frame", terminal.until("Opening"), "s", at_most=1)
        yield Figure("diginetica: training's progress", terminal.until("training…", 60), "s")
        terminal.until(
            lambda text: is_current(text) and "train" not in text.partition("\n")[2], 600
        )
        until_idle(terminal)
        yield Figure("diginetica: a step", key_milliseconds(terminal), "ms", at_most=50)
        yield Figure("diginetica: why opens", terminal.send("w").until("evidence for"), "s")
        yield Figure("diginetica: a step in it", key_milliseconds(terminal), "ms", at_most=300)
        yield Figure("diginetica: the screen's peak memory", peak_megabytes(terminal), "MB")


def _files(data: Path, name: str) -> tuple[Path, Path]:
    return data / f"clicks/{name}-train.csv.gz", data / f"clicks/{name}-test.csv.gz"


def _sessions(file: Path) -> list[list[str]]:
    found = defaultdict[str, list[str]](list)
    with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines):
            found[row["session"]].append(row["action"])
    return list(found.values())
