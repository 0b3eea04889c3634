"""Words are shortened, and numbers never are."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from tests.lengths import length
from tests.screens.driving import current, press, replay_screen, showing, text
from tui.widgets.line import Line, fitted, shortened

NUMBERS = ["81.2%", "0.025", "1,204", "+2.3", "7", "3/59", "1e-05"]
WORDS = ["is", "then", "right", "threshold", "日本語", "k=", "(", ")", " "]
CUT_NUMBER = re.compile(r"[\d%][.,]?…|…[.,]?\d")


def padded(sentence, width):
    line = Line()
    for start in range(0, len(sentence), 3):  # so that numbers span segments
        line.add(sentence[start : start + 3])
    return "".join(segment.text for segment in line.pad(width).segments)


@pytest.mark.parametrize(
    ("width", "cut", "expected"),
    [
        (39, "end", "answers 61.0%, and is then right… 81.2%"),
        (24, "end", "answers 61.0%, and is t…"),
        (13, "end", "answers…"),
        (12, "middle", "answ…t 81.2%"),
        (4, "end", "ans…"),
    ],
)
def test_words_give_way_to_numbers(width, cut, expected):
    assert shortened("answers 61.0%, and is then right at 81.2%", width, cut) == expected


def test_a_number_that_does_not_fit_is_left_out_but_a_long_id_is_a_name():
    assert shortened("0.025", 4) == "…"
    assert shortened("12345678901234567890", 8) == "1234567…"
    assert fitted(8, "right 81.2%", "81.2%") == "81.2%"


@settings(max_examples=length(150), derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(NUMBERS + WORDS), max_size=9), st.integers(0, 40))
def test_every_number_that_shows_is_whole(parts, width):
    sentence = " ".join(parts)
    assert cell_len(padded(sentence, width)) == width
    for shown in (
        *(shortened(sentence, width, c) for c in ("end", "middle")),
        padded(sentence, width),
    ):
        assert cell_len(shown) <= width
        assert not CUT_NUMBER.search(shown)
        assert {word for word in shown.split() if re.search(r"\d", word)} <= set(NUMBERS)


async def test_no_race_screen_cuts_a_number_at_any_width():
    specs = ["fxl:k=12,power=2.5,threshold=0.35", "jacobs-blockeel:alpha=0.75", "markov"]
    async with showing(replay_screen("team", specs)) as pilot:
        for keys in ["end left t right", "escape w", "escape c", "5", "A enter escape"]:
            await press(pilot, *keys.split())
            for width in (47, 61, 80):
                await pilot.resize_terminal(width, 26)
                await current(pilot)
                assert not CUT_NUMBER.search(text(pilot)), text(pilot)
