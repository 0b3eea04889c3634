import re

from textual.events import MouseMove

from spa_core import evaluate, read_log
from spa_core.analysis.compare import against_leader, compare
from spa_core.text import percent
from tests.screens.driving import click_on, current, press, replay_screen, showing, text, until


async def test_why_explains_the_next_miss(tmp_path):
    (tmp_path / "log.txt").write_text("\n".join("abcabcabdab"))
    async with showing(replay_screen(tmp_path / "log.txt", ["fxl:k=3"]), (80, 24)) as pilot:
        await press(pilot, *["right"] * 5, "w", "m")
        shown = " ".join(text(pilot).split())
        assert "expects c. d came, which it gave no chance" in shown
        assert "after a › b 2 of 2 times × weight 2 0.667" in shown
        assert "after b 2 of 2 times × weight 1 0.333" in shown
        await press(pilot, "down")
        assert "Nothing that it has learned" in text(pilot)


async def test_finding_an_action_and_a_disagreement():
    screen = replay_screen()
    viewer = screen.viewer
    async with showing(screen) as pilot:
        await press(pilot, "end", "home", "/", *"commit", "enter")
        first = viewer.race.cursor
        await press(pilot, "n")
        assert (viewer.race.next_action, viewer.race.cursor > first) == ("commit", True)
        await press(pilot, "N")
        assert viewer.race.cursor == first
        await press(pilot, "pagedown", "v")
        assert viewer.focused.predictions[:1] != viewer.rival_view.predictions[:1]


async def test_the_views_cover_the_whole_log_and_give_the_cursor_back():
    screen = replay_screen("team", ["fxl", "frequent"])
    fxl, frequent = evaluate(read_log("team"), ["fxl", "frequent"], threshold=0.1).results
    async with showing(screen) as pilot:
        await press(pilot, "right", "c", "right", "right")
        assert f"at threshold 0.1 answers {percent(fxl.metrics.applicability)}" in text(pilot)
        for key in "234":
            await press(pilot, key)
            assert re.search("[\u2801-\u28ff].* Frequent", text(pilot))
        await press(pilot, "3", "right")
        assert "among its first 4" in text(pilot)
        await press(pilot, "5")
        assert compare(fxl, frequent).verdict in " ".join(text(pilot).split())
        await press(pilot, "6")
        assert all(user in text(pilot) for user in read_log("team").users)
        await press(pilot, "escape")
        assert (screen.viewer.race.cursor, screen.viewer.race.scoring.threshold) == (1, 0.1)


async def test_the_history_curve_is_read_off_at_a_cursor():
    specs, log = ["fxl", "ipam", "markov"], read_log("team")

    def reads(size):
        rows = (
            rf"{each.label} +{percent(each.headline)} +[\d.]+%"
            for each in evaluate(log, specs, first=size).results
        )
        return f" n={size} " in text(pilot) and all(re.search(row, text(pilot)) for row in rows)

    screen = replay_screen("team", specs)
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, "c", "2")
        assert reads(50)
        await press(pilot, "left")
        assert reads(40)
        await click_on(pilot, "─ 200 ", shift=3)
        assert reads(200)
        await pilot.mouse_down(offset=(30, 8))
        pilot.app.screen.body.post_message(MouseMove(pilot.app.screen.body, 7, 6, 0, 0, 1, 0, 0, 0))
        await current(pilot)
        assert reads(10)
        await click_on(pilot, "─ IPAM", shift=3)
        await press(pilot, "left", ">", "r")
        assert "IPAM gets" in text(pilot) and " n=10 " in text(pilot)
        assert screen.viewer.race.scoring.threshold == 0.05
        assert screen.viewer.rival_view is screen.viewer.rivals[1]


async def test_the_views_under_a_target_accuracy():
    screen = replay_screen("team", ["frequent", "fxl"])
    async with showing(screen) as pilot:
        await press(pilot, "c", "A", *"61%", "enter", "2", "right")
        assert "Frequent misses the target." in text(pilot) and " n=70 " in text(pilot)
        await press(pilot, "down", "6")
        assert len(re.findall(r"↓ \d", text(pilot))) == screen.viewer.focused.scored.users_short > 0


async def test_the_lead_view_allows_for_the_whole_table_as_the_command_does():
    specs = ["fxl", "ipam", "markov", "onisi", "adaptive-fxl"]
    ranked = evaluate(read_log("team"), specs).ranked
    expected = against_leader(ranked)[0].verdict
    assert expected != compare(*ranked[:2]).verdict
    async with showing(replay_screen("team", [each.predictor.spec for each in ranked])) as pilot:
        await press(pilot, "c", "5")
        assert expected in " ".join(text(pilot).split())


async def test_a_slow_predictor_does_not_hold_up_the_curves(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\n"
        "class Slow:\n"
        "    def learn(self, action): time.sleep(0.1)\n"
        "    def predict(self): return []\n"
    )
    async with showing(replay_screen(specs=["fxl", "ipam", f"{tmp_path}/slow.py:Slow"])) as pilot:
        await until(pilot, lambda: "Whole log: scoring Slow…" in text(pilot))
        await pilot.press("c")
        await until(pilot, lambda: "answered →" in text(pilot) and "Slow…" in text(pilot))
