"""Seeded random keys, clicks and resizes. SPA_STRESS=50 runs fifty times as many."""

import random
from dataclasses import replace
from functools import partial

import pytest
from textual import events

from spa_core import Scoring, evaluate, read_log
from spa_core.analysis.tuning import split
from spa_core.evaluation.holdout import at_target
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.questions import QUESTIONS
from spa_core.progress import silent
from spa_core.replay.inspector import Inspector
from tests.lengths import SEEDS, length
from tests.screens.driving import launch, press, replay_screen, showing, until
from tui.screens.race.replay import ReplayScreen
from tui.screens.race.widgets.predictions import Panels
from tui.screens.start import StartScreen

KEYS = [
    *"AAtiwcadxkKmMvVrnNguUohsepPHjJ/<>[]+-?Tylbz123456789",
    *["space", "left", "right", "up", "down", "tab", "enter", "escape", "escape"] * 4,
    *["home", "end", "pageup", "pagedown", "shift+tab", "backspace"],
    *["ctrl+z", "ctrl+n", "ctrl+k", "ctrl+t", "ctrl+o", "ctrl+p", "ctrl+y", "ctrl+right"],
]
SIZES = [(80, 24), (120, 36), (200, 50), (61, 19), (30, 9), (8, 3)]


async def stress(pilot, seed, steps=250, keys=KEYS, check=lambda: True):
    """`check` runs between steps. It returns whether it could check, which it must at times."""
    chance, app, checked = random.Random(seed), pilot.app, 0
    app.exit = lambda *_, **__: None  # a stray click on "quit" must not end it
    for _ in range(length(steps)):
        draw = chance.random()
        if draw < 0.03:
            await pilot.resize_terminal(*chance.choice(SIZES))
        elif draw < 0.13:
            x, y = chance.randrange(app.size.width), chance.randrange(app.size.height)
            for kind in chance.choice(
                [(events.MouseDown, events.MouseUp), (events.MouseScrollUp,)]
            ):
                app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
        else:
            key = chance.choice(keys)
            app.post_message(events.Key(key, key if len(key) == 1 else None))
        if chance.random() < 0.7:  # the rest come in bursts
            await pilot.pause(0)
            checked += check()
    await pilot.pause()
    del app.exit
    assert checked


def assert_nothing_is_stale(screen):
    """What the screen in front last drew from is what the race gives now, worked out afresh."""
    viewer, race = screen.viewer, screen.viewer.race
    if not screen.is_active or viewer.on_change != screen.changed:
        return False
    assert [view.lane for view in viewer.snapshot.lanes] == race.lanes
    for view in viewer.snapshot.lanes:
        if (shown := view.scored) is not None:
            assert (shown.start, shown.stop) == (race.span[0], race.cursor)
            assert shown.predictor is view.lane.run.predictor
            assert shown.scoring == race.scoring_of(view.lane)
            afresh = at_target(*split(shown)) if shown.scoring.target_accuracy else shown
            assert view.threshold == afresh.scoring.threshold
    for lane, final in viewer.whole.figures.items() if viewer.whole else ():
        afresh = race.scored_to_end(lane)
        assert (final.predictor, final.start) == (lane.run.predictor, race.span[0])
        if afresh is not None:  # else its sums are being made again
            afresh = at_target(*split(afresh)) if race.scoring.target_accuracy else afresh
            assert (final.scoring, final.stop) == (afresh.scoring, afresh.stop)
            assert final.headline == pytest.approx(afresh.headline)
    return any(view.scored is not None for view in viewer.snapshot.lanes)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_replay_survives_and_its_figures_are_right(protocol, seed):
    """Each protocol begins with another question. Five seeds make every pair."""
    starts = [{"target_accuracy": 0.7}, *({"question": name} for name in QUESTIONS)]
    start = starts[(list(PROTOCOLS).index(protocol) + seed) % len(starts)]
    started = launch(["fxl", "median", "markov"], plays=True)
    started.setup = replace(started.setup, scoring=Scoring(protocol=protocol, **start))
    async with showing(partial(started.replay, "team")) as pilot:
        app = pilot.app
        await until(pilot, lambda: isinstance(app.screen, ReplayScreen))
        screen = app.screen
        await stress(
            pilot,
            f"{protocol}{seed}",
            keys=[*KEYS, *"pppp12345"],
            check=partial(assert_nothing_is_stale, screen),
        )
        assert app.screen_stack[1] is screen
        while app.screen is not screen:
            await app.pop_screen()
        # Until it has resumed, a move is not drawn, and `is_complete` is about an earlier one.
        await until(pilot, lambda: screen.viewer.on_change == screen.changed)
        race = screen.viewer.race
        screen.viewer.pause()
        race.view_user(None)
        screen.viewer.seek(len(race.stream))
        await until(pilot, lambda: screen.is_complete)
        expected = evaluate(read_log("team"), race.setup.entries, race.scoring).results
        views = [view for view in screen.viewer.snapshot.lanes if not view.lane.run.error]
        shown = [view.scored.metrics.top_k_hit_rate for view in views]
        assert shown == pytest.approx([result.metrics.top_k_hit_rate for result in expected])
        shown = [view.scored.headline for view in views]
        assert shown == pytest.approx([result.headline for result in expected])
        shown = [view.threshold for view in views]
        assert shown == [result.scoring.threshold for result in expected]


async def test_cards_are_drawn_in_too_few_lines_as_just_after_a_resize():
    async with showing(replay_screen("team", ["fxl", "markov"])) as pilot:
        await press(pilot, "end", "left")
        panels = pilot.app.screen.query_one(Panels)
        panels.columns = 2
        assert [len(panels.draw(80, height)) for height in (1, 2, 3, 4)] == [3, 3, 3, 4]


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_why_screen_survives_and_its_inside_is_not_stale(seed):
    specs = random.Random(seed).sample([kind.name for kind in BUILT_IN], 3)
    async with showing(replay_screen("team", specs)) as pilot:
        await press(pilot, "w")
        screen, keys = pilot.app.screen, [*"bztvVmM[]", "tab", "up", "down", "left", "right", "end"]
        viewer = screen.viewer

        def check():
            if pilot.app.screen is not screen or not screen.is_complete:
                return False
            assert screen.reasons == Inspector().job(viewer.race, viewer.focus)(silent)
            return True

        await stress(pilot, seed, 100, keys, check)


@pytest.mark.parametrize("seed", SEEDS)
async def test_live_entry_survives_and_all_that_counts_is_on_disk(seed):
    started = launch()
    started.setup = replace(started.setup, scoring=Scoring(target_accuracy=(0.2, None)[seed % 2]))
    async with showing(partial(started.live, None)) as pilot:
        await until(pilot, lambda: hasattr(pilot.app.screen, "race"))
        race = pilot.app.screen.race
        await pilot.press("a", "enter", "b", "enter")
        await stress(pilot, seed, check=partial(assert_nothing_is_stale, pilot.app.screen))
        race.type("last")
        assert len(read_log(started.recorder.path)) == len(race.stream)


@pytest.mark.parametrize("seed", SEEDS)
async def test_everything_behind_the_start_screen_survives(seed):
    async with showing(StartScreen(launch())) as pilot:
        await stress(pilot, seed)
        assert isinstance(pilot.app.screen_stack[1], StartScreen)
