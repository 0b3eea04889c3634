"""The suffix view, in a replay and in live entry."""

import re

from textual import events

from spa_core import Scoring
from spa_core.logs import Recorder
from spa_core.predictors.questions.typing import TYPING
from spa_core.progress import silent
from tests.replay.races import compiled_setup
from tests.screens.driving import current, press, showing, text
from tui.launch import Launch


class Fixed:
    def learn(self, action):
        pass

    def predict(self):
        return ["open"]

    def predict_suffix(self):
        return ["[b]look", "open", "edit", "sign", "file"]


def replay(folder, cases, **scoring):
    rows = (f"{number},{action}" for number, case in enumerate(cases) for action in case)
    (folder / "log.csv").write_text("\n".join(["case,action", *rows]))
    setup = compiled_setup(["markov", Fixed], Scoring(**scoring))
    return Launch(setup, plays=False).replay(str(folder / "log.csv"), silent)()


def row(pilot, start):
    lines = text(pilot).replace("─", " ").splitlines()
    return next(line for line in lines if line[1:].startswith(start))


async def test_each_path_lies_under_what_came_with_its_differences_marked(tmp_path):
    cases = [["start", "open", "edit", "test", "file", "send", "close"]] * 10
    async with showing(replay(tmp_path, cases, protocol="cases"), (110, 24)) as pilot:
        await press(pilot, "y", "y")
        came, fixed = row(pilot, "really came"), row(pilot, "Fixed")
        assert came.split()[2:] == [*cases[0][1:], "(end)"]
        assert row(pilot, "Markov").split()[1:] == [*cases[0][1:], "(end)", "1.00"]
        marked = ["+[b]look", "open", "edit", "✗sign", "file", "✗(end)", "┄┄┄┄┄", "0.33"]
        assert fixed.split()[1:] == marked
        assert (fixed.index("✗sign"), fixed.index("┄")) == (came.index("test"), came.index("close"))
        await press(pilot, "end")
        assert row(pilot, "really came").split()[2:] == ["(end)"]


async def test_one_key_goes_round_the_questions_that_suit_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(TYPING, "why_not", lambda events: "It does not suit.")
    screen, asked = replay(tmp_path, [["open", "edit"]] * 3), []
    async with showing(screen, (80, 24)) as pilot:
        for _ in range(2):
            await press(pilot, "y")
            asked.append(screen.viewer.race.scoring.question)
    assert asked == ["suffix", "next"]


async def test_a_long_path_says_how_much_is_left_and_fits_any_size(tmp_path):
    cases = [[f"step number {number}" for number in range(30)]] * 5
    screen = replay(tmp_path, cases, protocol="cases", question="suffix")
    async with showing(screen, (80, 24)) as pilot:
        shown = row(pilot, "really came").count("step")
        assert f"… {29 - shown} more" in row(pilot, "really came")
        assert re.search("━{10} 1.00", row(pilot, "Markov"))
        for size in (200, 50), (30, 8):
            await pilot.resize_terminal(*size)
            await current(pilot)


async def test_in_live_the_chosen_path_runs_ahead_of_what_is_typed(tmp_path):
    setup = compiled_setup(["markov"], Scoring(question="suffix"))
    screen = Launch(setup, recorder=Recorder(tmp_path / "r.jsonl")).live(None, silent)()
    async with showing(screen, (100, 24)) as pilot:
        pilot.app.post_message(events.Paste("edit\ntest\npush\n" * 3))
        await current(pilot)
        ahead = "› edit › test › push › edit › test"
        assert ahead in " ".join(row(pilot, "›").split())
        await press(pilot, "e", "d")
        assert ahead in " ".join(row(pilot, "›").split())
        await press(pilot, "right", "enter")
        assert "› test › push › edit › test › push" in " ".join(row(pilot, "›").split())
        await press(pilot, "p")
        assert screen.entry.suggestion == "push" and "› test" not in row(pilot, "›")
        await press(pilot, "escape", "left")
        assert row(pilot, "really came").split()[2:] == ["edit"]
