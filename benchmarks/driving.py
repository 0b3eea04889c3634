"""Driving the replay screen in a `Terminal`, and reading its process from Linux's /proc."""

import os
import re
import time
from pathlib import Path
from statistics import median

from benchmarks.terminal import COMMAND, Terminal

RIGHT, LEFT, DOWN, END, PAGE_UP, PAGE_DOWN = (f"\x1b[{code}" for code in [*"CDBF", "5~", "6~"])
_PENDING = re.compile("getting ready|catching up|learning…|orking it out|Opening")


def at_the_end(log: Path) -> Terminal:
    terminal = Terminal([*COMMAND, "replay", log, "--paused"])
    terminal.until("hit rate")
    terminal.send(END).until(lambda text: position(text) > 0 and is_current(text), 600)
    return terminal


def key_milliseconds(terminal: Terminal, key: str = RIGHT, count: int = 15) -> float:
    def one() -> float:
        terminal.watch(0.1)
        was = position(terminal.text)
        return terminal.send(key).until(lambda t: position(t) != was and is_current(t))

    return 1000 * median(one() for _ in range(count))


def until_idle(terminal: Terminal) -> float:
    """About how many seconds pass until it stops using the CPU. It gives up after a minute."""
    began = time.perf_counter()
    while True:
        seconds, used = time.perf_counter() - began, cpu_seconds(terminal)
        terminal.watch(0.5)
        if cpu_seconds(terminal) - used < 0.02 or seconds > 60:
            return seconds


def position(text: str) -> int:
    found = re.search(r"([\d,]+) / [\d,]+", text)
    return int(found[1].replace(",", "")) if found else -1


def is_current(text: str) -> bool:
    return not _PENDING.search(text)


def cpu_seconds(terminal: Terminal) -> float:
    fields = Path(f"/proc/{terminal.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(terminal: Terminal) -> float:
    return terminal.memory.peak_bytes / 1e6
