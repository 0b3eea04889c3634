"""Suggestions in a real zsh with 100,000 lines learned, beside zsh-autosuggestions alone."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.report import Figure
from benchmarks.terminal import COMMAND
from benchmarks.zsh import IS_INSTALLED, MISSING, Home, Zsh
from spa_core.logs import read_log

LINES = 100_000
_WHOLE_HISTORY = f"HISTSIZE={2 * LINES} SAVEHIST={2 * LINES}"
_STARTS, _KEYS, _KEYS_IN_A_ROW, _COMMANDS = 20, 300, 20, 30


def measure(data: Path) -> Iterator[Figure]:
    if not IS_INSTALLED:
        print(f"  Skipped: {MISSING}.")
        return
    log = read_log(data / "logs/greenberg-typed.csv.gz", words="all")
    lines = [log.actions[each] for each in log.action[:LINES].tolist()]
    lines = [line for line in lines if line.isprintable() and not line.endswith("\\")]
    lines += lines[: LINES - len(lines)]
    with TemporaryDirectory() as folder, Home(Path(folder)) as home:
        printed = subprocess.check_output([*COMMAND, "shell", "zsh"], text=True)
        home.history.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        # Where Mixer abstains, this shows that it has answered.
        last = '_zsh_autosuggest_strategy_last() { suggestion="$1 none" }'
        home.configure(f"{_WHOLE_HISTORY}; {last}; ZSH_AUTOSUGGEST_STRATEGY=(last)", printed)
        began, ours = time.perf_counter(), home.open(SPA_TUI_TIMEOUT="5")
        home.wait_for_server()
        yield Figure(
            "Starting the server and learning the history", time.perf_counter() - began, "s"
        )

        home.configure(_WHOLE_HISTORY, "")
        plain = home.open()
        whole = {line.strip() for line in lines}
        starts = [line[:3] for line in lines if line[:3].isalpha() and line[:3] not in whole]
        chosen = np.random.default_rng(0).choice(starts, _KEYS).tolist()
        waits: tuple[list[float], list[float]] = [], []
        for first in range(0, _KEYS, _KEYS_IN_A_ROW):  # in turns, so that noise meets both alike
            for times, zsh in zip(waits, (ours, plain), strict=True):
                times += _suggestion_times(zsh, chosen[first : first + _KEYS_IN_A_ROW])
        yield Figure("From key to suggestion, median", median(waits[0]), "ms", at_most=10)
        yield Figure("  shortest", min(waits[0]), "ms")
        yield Figure("  95th percentile", float(np.percentile(waits[0], 95)), "ms")
        yield Figure(
            "  median, over zsh's history strategy", median(waits[0]) / median(waits[1]), "×"
        )

        instant = '_zsh_autosuggest_strategy_history() { suggestion="$1 at once" }'
        home.configure(_WHOLE_HISTORY, instant)
        with home.open() as zsh:
            least = median(_suggestion_times(zsh, chosen))
        yield Figure("  median of a strategy that does no work", least, "ms")

        yield Figure("Added to each prompt", _added_to_prompt(ours, plain), "ms")
        server = home.server_process()
        assert server
        os.kill(server, signal.SIGSTOP)
        yield Figure("  with the server stuck", _added_to_prompt(ours, plain), "ms", at_most=10)
        os.kill(server, signal.SIGCONT)
        for zsh in (ours, plain):
            zsh.process.close(force=True)
        yield from _starting(home, printed)


def _suggestion_times(zsh: Zsh, starts: Sequence[str]) -> list[float]:
    """Milliseconds from a line's first three keys to a suggestion on the screen.

    The keys are sent together, so that only the last fetches a suggestion.
    """
    times = []
    zsh.ready()
    for keys in starts:
        zsh.send("\x15").until(lambda _: not zsh.line)
        times.append(1000 * zsh.send(keys).until(lambda _: len(zsh.line) > 3, 10))
    zsh.send("\x15")
    return times


def _added_to_prompt(ours: Zsh, plain: Zsh) -> float:
    return 1000 * median(ours.run(f": {n}") - plain.run(f": {n}") for n in range(_COMMANDS))


def _starting(home: Home, printed: str) -> Iterator[Figure]:
    """The time to the first prompt, with an empty history so that reading it adds no noise."""
    home.history.write_text("")
    command = Path(sys.executable).with_name("spa-tui")
    hooks = {"": "", "eval": f'eval "$({command} shell zsh)"', "the printed line": printed}
    # zsh times itself, from the top of the hook to the line editor's start.
    before = "zmodload zsh/datetime; began=$EPOCHREALTIME"
    after = "took() { print took $((EPOCHREALTIME - began)) s }; zle -N zle-line-init took"
    times: dict[str, list[float]] = {name: [] for name in hooks}
    for _ in range(_STARTS):
        for name, hook in hooks.items():
            home.configure(before, hook, after)
            with home.open() as zsh:
                zsh.until("took")
                times[name].append(1000 * float(zsh.text.partition("took")[2].split()[0]))
    without = min(times.pop(""))
    for name, each in times.items():
        yield Figure(f"Added to a shell's start by {name}", min(each) - without, "ms", at_most=20)
