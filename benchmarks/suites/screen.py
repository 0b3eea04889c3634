"""The screen in a pseudo-terminal at 120×36, from key to drawn result. It reads Linux's /proc."""

import csv
import gzip
import os
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.driving import (
    DOWN,
    END,
    LEFT,
    PAGE_DOWN,
    PAGE_UP,
    RIGHT,
    at_the_end,
    cpu_seconds,
    is_current,
    key_milliseconds,
    peak_megabytes,
    position,
    until_idle,
)
from benchmarks.report import Figure, best_seconds
from benchmarks.terminal import COMMAND, Terminal


def measure(data: Path) -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder
        yield from _starting(Path(folder))
        yield from _entering(data / "logs/greenberg-typed.csv.gz", Path(folder))
        yield from _findings(data / "logs/visual-studio-5k.csv.gz")
        whole = data / "logs/visual-studio.csv.gz"
        yield from _retuning(_one_stream(whole, 100_000, Path(folder)))
        yield from _large(
            "a million events, one user", _one_stream(whole, 10**6, Path(folder)), 1000
        )
        yield from _large("visual-studio, 59 users", whole, 500)


def _starting(folder: Path) -> Iterator[Figure]:
    def command(*arguments: str, cache: str = "a") -> None:
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / cache)}
        subprocess.run([*COMMAND, *arguments], env=environment, capture_output=True, check=True)

    yield Figure("--help", best_seconds(lambda: command("--help"), 5), "s", at_most=0.3)
    for name, repeats, limit in [("first run ever", 1, 6), ("warm", 3, 1.5)]:
        seconds = best_seconds(lambda: command("evaluate", "editor"), repeats)
        yield Figure(f"evaluate editor, {name}", seconds, "s", at_most=limit)

    with Terminal(COMMAND) as terminal:
        yield Figure("start screen: first frame", terminal.until("editor"), "s", at_most=1)
    with Terminal(
        [*COMMAND, "replay", "editor"], {"NUMBA_CACHE_DIR": str(folder / "b")}
    ) as terminal:
        yield Figure("first run ever: first frame", terminal.until("hit rate"), "s", at_most=1)
        shown = terminal.until(lambda text: is_current(text) and position(text) > 0)
        yield Figure("first run ever: every predictor is predicting", shown, "s", at_most=3)
        terminal.send(" ").until("‖")
        yield Figure(
            "first run ever: a step while compiling", key_milliseconds(terminal), "ms", at_most=50
        )
        yield Figure("first run ever: quitting while compiling", terminal.send("q").exit()[1], "s")


def _entering(log: Path, folder: Path) -> Iterator[Figure]:
    """Lines that are new, typed in `live` after a log's first 100,000 as one user's history."""
    history, times = folder / "history.csv", []
    with gzip.open(log, "rt") as rows, history.open("w") as file:
        lines = ([row["action"]] for row in islice(csv.DictReader(rows), 100_000))
        csv.writer(file).writerows([["action"], *lines])
    with Terminal([*COMMAND, "live", history, "--typing"]) as terminal:
        terminal.until(lambda text: position(text) == 0 and is_current(text))
        for count in range(1, 10):
            until_idle(terminal.send(f"cd new{count}"))
            times.append(_typed(terminal, "\r", count))
    yield Figure("100,000 lines of history: Enter", 1000 * median(times), "ms", at_most=100)


def _findings(log: Path) -> Iterator[Figure]:
    """What a log that has just been opened tells, while it plays."""
    with Terminal([*COMMAND, "replay", log]) as terminal:
        yield Figure("272,000 events: the verdict", terminal.until("the lead is"), "s", at_most=5)
        seconds = terminal.send("P").until("of times")
        yield Figure("272,000 events: the patterns open", seconds, "s", at_most=1)
        seconds = terminal.send("\r").until("Example")
        yield Figure("272,000 events: an example of one", seconds, "s", at_most=0.3)


def _retuning(log: Path) -> Iterator[Figure]:
    with at_the_end(log) as terminal:
        terminal.watch(0.5)
        slowest = 0.0
        terminal.send("t")
        for _ in range(6):
            terminal.send(DOWN).watch(0.3)
            slowest = max(slowest, terminal.send(RIGHT).until(r" → "))
        yield Figure(
            "100,000 events: a parameter change, slowest of six", slowest, "s", at_most=0.3
        )


def _large(name: str, log: Path, megabytes: int) -> Iterator[Figure]:
    with at_the_end(log) as terminal:
        terminal.watch(0.5)
        yield Figure(f"{name}: a step", key_milliseconds(terminal, LEFT), "ms", at_most=50)
        yield Figure(f"{name}: a seek", key_milliseconds(terminal, PAGE_UP, 19), "ms", at_most=50)
        terminal.send(END).watch(0.3)
        times = [terminal.send(">").until(f"threshold {step / 20:g} ") for step in range(1, 10)]
        yield Figure(f"{name}: a threshold change", 1000 * median(times), "ms", at_most=50)

        until_idle(terminal)
        before = cpu_seconds(terminal)
        terminal.watch(3)
        yield Figure(
            f"{name}: CPU, paused", (cpu_seconds(terminal) - before) / 0.03, "%", at_most=2
        )

        views = {"c": "answered →", "2": "per user →", "3": "shown →", "4": "confidence →"}
        slowest = max(terminal.send(key).until(axis) for key, axis in views.items())
        yield Figure(f"{name}: the slowest curve opens", slowest, "s", at_most=0.2)
        terminal.send("c").watch(0.5)
        yield from _at_the_cursor(f"{name}, at the end", terminal)
        seconds = until_idle(terminal.send(PAGE_UP))
        yield Figure(f"{name}: idle work after a seek back", seconds, "s")
        yield from _at_the_cursor(f"{name}, at rest", terminal)
        seconds = median(_after_a_seek_back(terminal) for _ in range(3))
        yield Figure(f"{name}: what if at once after a seek back", seconds, "s")
        yield Figure(f"{name}: peak memory", peak_megabytes(terminal), "MB", at_most=megabytes)
        yield Figure(f"{name}: quitting", terminal.send("q").exit()[1], "s", at_most=0.3)


def _after_a_seek_back(terminal: Terminal) -> float:
    """How long the first action of a "what if" takes. The cursor then returns, and rests."""
    terminal.send(PAGE_UP + "i").until("esc return")
    seconds = _typed(terminal, "a\r", 1)
    terminal.send("\x1b").watch(0.5)
    until_idle(terminal.send(PAGE_DOWN))
    return seconds


def _typed(terminal: Terminal, keys: str, count: int) -> float:
    return terminal.send(keys).until(lambda text: position(text) == count and is_current(text))


def _at_the_cursor(name: str, terminal: Terminal) -> Iterator[Figure]:
    """What needs the models themselves: the why screen, and "what if"."""
    typed = partial(_typed, terminal)
    yield Figure(f"{name}: why opens", terminal.send("w").until("evidence for"), "s", at_most=0.3)
    yield Figure(
        f"{name}: a step back in it", key_milliseconds(terminal, LEFT, 9), "ms", at_most=300
    )
    terminal.send("w").watch(0.5)

    yield Figure(f"{name}: what if opens", terminal.send("i").until("esc return"), "s")
    yield Figure(f"{name}: its first action, typed at once", typed("a\r", 1), "s", at_most=0.3)
    yield Figure(f"{name}: its next action", 1000 * typed("b\r", 2), "ms")
    yield Figure(f"{name}: undo", 1000 * typed("\x1a", 1), "ms", at_most=50)
    yield Figure(f"{name}: an action after it", typed("c\r", 2), "s", at_most=0.3)
    terminal.send("\x1b").watch(0.5)


def _one_stream(log: Path, events: int, folder: Path) -> Path:
    """The log's first events as one user's, with their sessions and times."""
    path = folder / f"first-{events}.csv"
    with gzip.open(log, "rt") as rows, path.open("w") as file:
        next(rows)
        file.write("session,time,action\n")
        file.writelines(row.replace(",", "-", 1) for row in islice(rows, events))
    return path
