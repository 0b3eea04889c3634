"""Recording in terminals that report pixels and in those that report cells, and mixing the two."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from scripts.make_grapher import grapher_trials
from spa_core import tasks
from spa_core.cursor.cells import coarsest_cells
from spa_core.tasks import Box, Sampling, TaskData
from spa_core.tasks.grapher import grapher_layout
from tests.cli import COMMAND
from tests.tasks.made_up import trace

SCREEN = Box(0, 0, 1200, 720)


def in_cells(trial, width=1200 / 47, height=720 / 19):
    x, y = (trial.trace.x // width + 0.5) * width, (trial.trace.y // height + 0.5) * height
    return replace(trial, trace=replace(trial.trace, x=x.round(4), y=y.round(4)))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")
def test_one_file_takes_the_positions_that_each_terminal_can_give(tmp_path, monkeypatch):
    from benchmarks.terminal import Terminal

    for name in "TERM_PROGRAM", "LC_TERMINAL", "TEXTUAL_SMOOTH_SCROLL":
        monkeypatch.delenv(name, raising=False)
    path = tmp_path / "mine.csv"
    command = [*COMMAND, "tasks", "record", path, "--task", "one", "-r", "markov"]
    # Cells are 10 by 20 pixels. The mouse visits the middle of one, a corner of it, and the next.
    pixels = [(205, 210), (200, 200), (215, 230)]
    for has_pixels in False, True:
        with Terminal(command, size=(80, 24)) as terminal:
            terminal.until("not recording")
            assert b"\x1b[?2048$p" in terminal.output  # Textual asks for pixels only after this
            if has_pixels:
                terminal.send("\x1b[?2048;2$y")
                terminal.until(lambda _, terminal=terminal: b"\x1b[?1016h" in terminal.output)
                terminal.send("\x1b[48;24;80;480;800t")
            terminal.send(" ").until("● recording")
            for x, y in pixels if has_pixels else [(x // 10, y // 20) for x, y in pixels]:
                terminal.send(f"\x1b[<35;{x + 1};{y + 1}M")
            terminal.until("in pixels" if has_pixels else "in cells")
            terminal.send(" ").until(f" {1 + has_pixels} trial")
            assert terminal.send("q").exit()[0] == 0
    cells, fine = (trial.trace for trial in tasks.read_trials(path).trials)
    for rounded, exact in (cells.x, fine.x), (cells.y, fine.y):
        middle, cell = rounded[0], rounded[2] - rounded[0]
        assert cell > 20
        assert rounded[1] == middle
        assert exact[:3] == pytest.approx([middle, middle - cell / 2, middle + cell], abs=1e-3)


def test_the_coarsest_cells_are_found_from_the_positions():
    trials = grapher_trials(users=1)
    traces = [trials[0].trace, in_cells(trials[1]).trace, in_cells(trials[2], 9, 16).trace]
    cells = coarsest_cells(traces, SCREEN)
    assert (cells.width, cells.height) == pytest.approx((1200 / 47, 720 / 19), abs=1e-3)
    exact, rounded = trials[0].trace, in_cells(trials[0]).trace
    expected = rounded.x + 1j * rounded.y
    inside = (exact.x > 0) & (exact.y > 0)
    assert cells.middles(exact.x + 1j * exact.y)[inside] == pytest.approx(expected[inside], abs=0.1)


def test_pixels_and_a_few_even_clicks_are_not_taken_for_cells():
    clicks = trace((0, 0, 0), (1, 50, 50), (2, 100, 150))
    assert coarsest_cells([clicks, *(each.trace for each in grapher_trials())], SCREEN) is None


def test_a_task_is_not_known_by_the_terminal_it_was_recorded_in(tmp_path):
    trials = [in_cells(each) if each.task == "line" else each for each in grapher_trials(users=6)]
    tasks.train(TaskData("", trials), "blend", Sampling(100, grapher_layout())).save(tmp_path / "m")
    model, new = tasks.load_model(tmp_path / "m"), grapher_trials(9, 8)
    for given in new, map(in_cells, new):
        assert np.mean([model.recognize(each).task == each.task for each in given]) > 0.65
