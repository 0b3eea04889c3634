"""Long lists of predictions, and the remarks on click logs, on the screen."""

import pytest

from spa_core import Scoring
from spa_core.progress import silent
from tests.evaluation.test_clicks import SESSIONS, visits, written
from tests.replay.races import compiled_setup
from tests.screens.driving import press, showing, text
from tests.screens.test_protocols import notices, switch
from tui.launch import Launch


def screen_for(path, specs, **scoring):
    return Launch(compiled_setup(specs, Scoring(**scoring)), plays=False).replay(path, silent)()


@pytest.mark.parametrize(("top_k", "size"), [(20, (80, 24)), (100, (200, 50))])
async def test_a_prediction_past_the_tenth_is_shown_and_explained(tmp_path, top_k, size):
    path = str(written(tmp_path / "shop.csv", SESSIONS))
    screen = screen_for(path, ["frequent", "markov"], protocol="clicks", top_k=top_k)
    async with showing(screen, size) as pilot:
        await press(pilot, "end")
        viewer = screen.viewer
        trace = viewer.race.lanes[0].run.results.trace[: len(viewer.race.stream)]
        is_far_down = (trace.above >= 0.6 * top_k) & (trace.above + trace.tied <= top_k)
        viewer.revealed_at = int((is_far_down & (trace.tied > 0)).argmax())
        viewer.seek(viewer.revealed_at)
        await press(pilot)
        came = viewer.race.next_action
        rank = [action for action, _ in viewer.focused.predictions].index(came) + 1
        assert rank > 10
        assert f"{rank} {came} " in text(pilot)
        await press(pilot, "w")
        assert f"{came} came, its choice no. {rank}." in text(pilot)
        await press(pilot, "w", "right")
        assert viewer.focused.marks[-1].name == "HIT"


async def test_it_is_suggested_and_brings_its_own_k(tmp_path):
    path = str(written(tmp_path / "shop.csv", visits(900, items=5000)))
    screen = screen_for(path, ["frequent", "markov"], protocol="cases")
    async with showing(screen) as pilot:
        assert "Press p, and choose clicks." in notices(pilot)
        pilot.app.clear_notifications()
        await press(pilot, "end")
        assert "100% of Frequent's hits only say that a session is over." in text(pilot)
        await switch(pilot, 5)
        assert "top-20" in text(pilot)
        await switch(pilot, 1)
        assert "top-3" in text(pilot)


async def test_it_says_when_a_limit_was_reached(tmp_path):
    path = str(written(tmp_path / "shop.csv", SESSIONS))
    async with showing(screen_for(path, ["mixer:memory=1"], protocol="clicks")) as pilot:
        assert "A memory limit made Mixer memory=1 forget" in text(pilot)
