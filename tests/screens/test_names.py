"""Actions' names stay readable and different, however little room they have."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from tests.lengths import length
from tests.screens.driving import current, press, replay_screen, showing, text
from tui.widgets.names import ShortNames

IDE = [
    "Edit.BreakLine",
    "Edit.InsertTab",
    "Debug.Debug Run Mode",
    "Debug.Debug Break Mode",
    "View.Solution Explorer",
    "View.Team Explorer",
    "Build.BuildSolution",
]
OTHERS = ["Edit.CopyAll", "File.CopyAll", "git commit -m fix", "git commit --amend", "/a/items/123"]


@pytest.mark.parametrize(
    ("name", "width", "expected"),
    [
        ("Edit.BreakLine", 14, "Edit.BreakLine"),
        ("Edit.BreakLine", 13, "…BreakLine"),
        ("Debug.Debug Run Mode", 16, "…Debug Run Mode"),
        ("Debug.Debug Run Mode", 12, "…Run Mode"),
        ("View.Solution Explorer", 14, "View.Solution…"),
        ("Edit.CopyAll", 11, "Edit.Copy…"),  # without its prefix it could be File.CopyAll
        ("git commit --amend", 17, "git commit…amend"),
        ("/a/items/123", 10, "/a/items…"),
    ],
)
def test_a_shared_prefix_goes_first_and_then_whole_words(name, width, expected):
    names = ShortNames(IDE + OTHERS)
    assert (names.fit(name, width), names.is_readable(name, width)) == (expected, True)


WORDS = st.sampled_from(["Edit", "Line", "copy", ".", " ", "/", "12", "7", "日本", "\x1b", "x" * 9])


@settings(max_examples=length(150), derandomize=True, deadline=None)
@given(st.sets(st.lists(WORDS, min_size=1, max_size=8).map("".join)), st.integers(0, 24))
def test_different_names_fit_and_never_look_the_same(known, width):
    shown = [ShortNames(sorted(known)).fit(name, width) for name in known]
    assert all(cell_len(each) <= width and "\x1b" not in each for each in shown)
    assert width < 5 or len(set(shown)) == len(known)


def test_names_that_differ_only_in_the_middle_are_numbered():
    known = [f"convert photo.png -rotate {turn} -strip photo.jpg" for turn in ("90", "45", "10")]
    shown = [ShortNames(known).fit(name, 14) for name in known]
    assert len(set(shown)) == 3
    assert all(each.startswith("conv") for each in shown)


def ide_log(tmp_path, names=IDE):
    path = tmp_path / "ide.txt"
    path.write_text("".join(f"{names[n * n % 11 % len(names)]}\n" for n in range(80)))
    return path


async def test_no_word_is_broken_in_rows_cards_recent_actions_or_paths(tmp_path):
    words = {word for name in IDE for word in name.replace(".", " ").split()}
    words |= {"Break", "Line", "Insert", "Tab"}
    screen = replay_screen(ide_log(tmp_path), ["fxl", "ipam", "markov"] * 3)
    async with showing(screen) as pilot:
        for keys in ("end", "pageup", "pageup"), ("y", "y"):
            await press(pilot, *keys)
            for size in (80, 24), (120, 36), (160, 45):
                await pilot.resize_terminal(*size)
                await current(pilot)
                above = text(pilot).split("\n")[1:11]
                shown = " ".join(above).translate(str.maketrans("…✗+.", "    ")).split()
                seen = {each for each in shown if each.isalpha()}
                parts = {each for each in seen if any(each in word for word in words)}
                assert len(parts) > 3 and parts <= words, text(pilot)


async def test_no_word_is_broken_on_the_why_screen(tmp_path):
    screen = replay_screen(ide_log(tmp_path), ["jacobs-blockeel", "onisi", "ipam"])
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, "end", "pageup", "pageup", "w")
        cut = set()
        for key in "tab", "tab", "tab", "right":
            await press(pilot, key)
            cut |= {*re.findall(r"[A-Za-z]+(?=…)|(?<=…)[A-Za-z]+", text(pilot))}
        parts = {each for each in cut if any(each in name for name in IDE)}
        assert parts and all(re.search(f"{each}(?![a-z])", " ".join(IDE)) for each in parts)
        assert all(each[0].isupper() for each in parts)


async def test_long_names_take_the_room_of_the_bars_and_then_of_later_guesses(tmp_path):
    names = [f"{each}ationalisationwork" for each in ("intern", "extern", "ration", "operat")]
    screen = replay_screen(ide_log(tmp_path, names), ["fxl", "ipam", "frequent"] * 3)
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, "end")
        rows = screen.dashboard.panels.plain
        assert "…" not in rows and "─" not in rows
        assert rows.split("\n")[-1].count("work") == 2
