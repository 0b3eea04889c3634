import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tui.theme import theme_styles
from tui.widgets.axes import PercentAxis, PlotAxis, count_text
from tui.widgets.leaders import label_rows, leaders
from tui.widgets.plot import Emphasis, PlotCursor, PlotLine, braille_dots, plot

THEME = theme_styles(True)
X = np.linspace(0, 100, 30)
ACROSS = PlotAxis(0, 100, count_text)
ARMS = {"left": "─╯┴╮┬┤┼", "right": "─╰┴╭┬├┼", "up": "│╯╰┴┤├┼", "down": "│╮╭┬┤├┼"}
STEPS = {"right": (0, 1), "up": (-1, 0), "down": (1, 0)}


def tangle(seed):
    """Nine synthetic lines that keep crossing. The first is chosen, and the second is its rival."""
    ys = 0.5 + np.random.default_rng(seed).normal(0, 0.02, (9, len(X))).cumsum(axis=1)
    return [PlotLine(X, y, n, Emphasis(max(2 - n, 0)), f"line{n}") for n, y in enumerate(ys)]


def cells(drawn):
    return [[(glyph, s.style) for s in line.segments for glyph in s.text] for line in drawn]


def reached(glyphs, start):
    """The cells that box-drawing glyphs join to `start`."""
    found, pending = set(), [start]
    while pending:
        if (cell := pending.pop()) in glyphs and cell not in found:
            found.add(cell)
            steps = [step for arm, step in STEPS.items() if glyphs[cell] in ARMS[arm]]
            pending += [(cell[0] + down, cell[1] + right) for down, right in steps]
    return found


@pytest.mark.parametrize("seed", range(4))
def test_the_chosen_line_and_its_rival_keep_every_dot_and_are_bright(seed):
    lines = tangle(seed)
    drawn = plot(THEME, 100, 21, lines, ACROSS, (0, 1))
    left = "".join(s.text for s in drawn[-1].segments).index("╰") + 1
    grid, axis = cells(drawn), PercentAxis.over(0, 1, 20)
    bright = [line.style(THEME) for line in lines[:2]]
    for number, line in enumerate(lines[:2]):
        dots = braille_dots(ACROSS.share(X), axis.share(line.y), 20, drawn[-1].width - left)
        for row, column in np.argwhere(dots):
            glyph, style = grid[row][left + column]
            assert ord(glyph) & dots[row, column] == dots[row, column]
            assert style in bright[: number + 1]


@pytest.mark.parametrize("seed", range(4))
def test_a_leader_goes_from_each_line_s_end_to_its_label(seed):
    lines = tangle(seed)
    drawn = plot(THEME, 100, 21, lines, ACROSS, (0, 1))
    texts, edge = ["".join(s.text for s in line.segments) for line in drawn], drawn[-1].width
    glyphs = {(r, c): g for r, text in enumerate(texts) for c, g in enumerate(text) if c >= edge}
    for line in lines:
        (row,) = [r for r, text in enumerate(texts) if line.label in text]
        end = PercentAxis.over(0, 1, 20).row(line.y[-1])
        assert "⠀" < texts[end][edge - 1] <= "⣿"
        assert (row, texts[row].index(line.label) - 2) in reached(glyphs, (end, edge))


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(1, 6)), min_size=1, max_size=12))
def test_no_leader_reaches_a_label_from_another_row(labels):
    ends, weights = zip(*sorted(labels), strict=True)
    rows = label_rows(ends, weights, 12)
    assert rows == sorted(set(rows)) and 0 <= rows[0] <= rows[-1] < 12
    paths = list(zip(ends, rows, strict=True))
    glyphs = {cell: glyph for cell, (glyph, _) in leaders(paths, weights, 2).items()}
    last = max(column for _, column in glyphs)
    for end in ends:
        found = {row for row, column in reached(glyphs, (end, 0)) if column == last}
        assert found == {row for own, row in paths if own == end}


@given(st.integers(0, 100), st.integers(0, 100), st.integers(2, 70))
def test_the_y_axis_holds_its_range_and_its_ticks_are_true_and_even(one, other, rows):
    low, high = sorted([one / 100, other / 100])
    axis = PercentAxis.over(low, high, rows)
    assert 0 <= axis.row(high) <= axis.row(low) < rows
    assert len(set(np.diff(list(axis.ticks)))) <= 1
    for row, text in axis.ticks.items():
        assert 0 <= float(text[:-1]) <= 100
        assert axis.top - row * axis.per_row == pytest.approx(float(text[:-1]) / 100)


@given(st.integers(-300, 700), st.integers(-300, 700), st.integers(2, 70))
def test_a_logarithmic_y_axis_holds_its_range_and_its_ticks_are_true(one, other, rows):
    low, high = sorted([one / 100, other / 100])
    axis = PercentAxis.logarithmic(low, high, rows)
    assert axis.ticks and 0 <= axis.row(high) <= axis.row(low) < rows
    for row, text in axis.ticks.items():
        value = 10 ** (axis.top - row * axis.per_row)
        assert float(text.replace(",", "")) == pytest.approx(value, rel=0.05)


@given(st.integers(1, 130), st.integers(1, 16))
def test_at_any_size_it_fits_and_cuts_no_figure(width, height):
    lines = [line._replace(figures=["100.0%"]) for line in tangle(0)]
    cursor = PlotCursor(50, "n=50", ["at n"], X, print)
    drawn = plot(THEME, width, height, lines, ACROSS, (0.4, 0.6), cursor)
    texts = ["".join(s.text for s in line.segments) for line in drawn]
    assert len(texts) in (0, height) and all(len(text) <= width for text in texts)
    assert all(text.endswith(" 100.0%") for text in texts if "line" in text)
