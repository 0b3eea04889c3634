import random
import time

import pytest
from textual import events

from spa_core import tasks
from spa_core.compiler import compile_all
from spa_core.tasks import RECOGNIZERS, Area, Box, Layout, RecognizerSpec, Sampling, TaskData, Trial
from spa_core.tasks.recorder import REST_MS, TrialRecorder
from spa_core.tasks.recording import TrialFile
from spa_core.tasks.replay import TrialReplay
from spa_core.tasks.validation import Folds
from tests.screens.driving import showing
from tests.tasks.made_up import habit_trials, symbol_trials, trace, trace_trials
from tui.screens.tasks import open_recorder, open_sample
from tui.screens.tasks.replay import TrialsScreen
from tui.widgets.canvas import Canvas

ODD = "[/b] 日本\x1b[2J"
ODD_AREAS = Layout(
    (
        Area.in_box(ODD, Box(0, 0, 500, 600)),
        Area.in_box("speck", Box(600, 300, 601, 301), "ellipse"),
        Area.in_box("off", Box(5000, 0, 6000, 50)),
        Area("fan", "polygon", ((600, 0), (1000, 0), (1000, 600))),
    ),
    Box(0, 0, 1000, 600),
)


@pytest.fixture(autouse=True, scope="module")
def compiled():
    compile_all(program for kind in RECOGNIZERS.values() for program in kind.programs)


def trials_screen(data, sampling=None, names=("crf", "markov")):
    return TrialsScreen(
        TrialReplay(Folds(data, sampling, 3), list(map(RecognizerSpec.parse, names)))
    )


def shown(screen):
    visible = (each for each in screen.query(Canvas) if each.region in screen.region)
    return "\n".join(canvas.plain for canvas in visible)


async def until(pilot, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, shown(pilot.app.screen)
        await pilot.pause(0.02)


async def glide(pilot, *cells):
    for x, y in cells:
        pilot.app.post_message(events.MouseMove(None, x, y, 0, 0, 0, False, False, False))
        await pilot.pause(0.03)


async def test_the_sample_plays_at_80_by_24():
    screen = open_sample()()
    async with showing(screen, (80, 24)) as pilot:
        await until(
            pilot, lambda: screen.playback.frame > 2 and shown(screen).count("intersect") > 3
        )
        for word in [*RECOGNIZERS, "equation", "graph", "●", "Δt", "quit"]:
            assert word in shown(screen)


async def test_the_screen_shows_evaluates_figures_before_and_after_tuning():
    data = trace_trials()
    screen = trials_screen(data, Sampling(100))
    playback = screen.playback
    async with showing(screen, (120, 36)) as pilot:
        templates = tasks.Templates("U00:%x[0,0]\nU01:%x[-5,0]/%x[0,0]\nU02:%x[-10,0]/%x[0,0]\nB")
        for keys, spec, dt_ms in [
            (["]", "end"], "crf", 100),
            (["t", "right"], "crf", 200),
            (["tab", "left"], "crf:c=0.3", 200),
            (["tab", "right"], RecognizerSpec.parse("crf:c=0.3", templates), 200),
        ]:
            await pilot.press(*keys)
            report = tasks.evaluate(data, [spec], Sampling(dt_ms), folds=3)
            (outcome,) = report.outcomes
            await until(pilot, lambda: screen._job is None)
            assert playback.run.accuracy() == pytest.approx(report.accuracy(outcome))
            for stage in 0, 1:
                early = playback.run.accuracy(stage)
                assert early == pytest.approx(report.accuracy(outcome, stage))
            unseen = playback.run.unseen_users.accuracy()
            assert unseen == report.accuracy_on_unseen_users(outcome)
            figure = f"{report.accuracy(outcome):.1%} right"
            await until(pilot, lambda figure=figure: figure in shown(screen))
            assert playback.verdict(playback.run).probabilities == pytest.approx(
                outcome.verdicts[1][-1].probabilities
            )
        await until(pilot, lambda: "was templates=paper's" in shown(screen))
        await pilot.press("enter", "X", "enter")
        await until(pilot, lambda: "starts with U or B" in shown(pilot.app.screen))


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
async def test_the_screen_shows_the_accuracy_on_unseen_users(size):
    screen = TrialsScreen(TrialReplay(Folds(habit_trials()), [RecognizerSpec.parse("markov")] * 4))
    async with showing(screen, size) as pilot:
        await until(pilot, lambda: "markov gets 75.0% on unseen users" in shown(screen))
        await until(pilot, lambda: "and 100.0% halfway through a trial." in shown(screen))
        await until(pilot, lambda: shown(screen).count("100.0% right") == 4)
        if size == (120, 36):
            await until(pilot, lambda: shown(screen).count("75.0% on unseen users") == 5)


async def test_a_misjudged_trial_is_found_and_explained():
    odd = Trial("stray", "draw", columns=(list("dddddddd"),))
    screen = trials_screen(TaskData("", [*symbol_trials(length=60).trials, odd]))
    async with showing(screen, (80, 24)) as pilot:
        await until(pilot, lambda: screen._job is None)
        await pilot.press("[", "[", "m")
        await until(pilot, lambda: "stray is draw" in shown(screen) and "✗ sort" in shown(screen))
        await pilot.press("w")
        await until(pilot, lambda: "other draw" in shown(pilot.app.screen))


async def test_a_setting_that_cannot_work_is_reported_in_its_card():
    screen = trials_screen(symbol_trials(), names=["crf:min_count=1000", "markov"])
    async with showing(screen, (120, 36)) as pilot:
        await until(pilot, lambda: "No feature is left" in shown(screen))
        await until(pilot, lambda: "% right" in shown(screen))


async def test_record_train_and_be_recognised(tmp_path):
    path, specs = tmp_path / "mine.csv", [RecognizerSpec.parse("blend")]
    screen = open_recorder(path=str(path), tasks=["west", "east"], specs=specs)()
    async with showing(screen, (80, 24)) as pilot:
        await pilot.press("space")
        assert screen.is_recording
        await pilot.press("space")
        assert not screen.is_recording
        assert not path.exists()
        for x in 4, 40:
            await pilot.press("space")
            await glide(pilot, (x, 8), (x + 1, 9), (x, 10))
            await pilot.press("space", "down")
        await until(pilot, lambda: screen.recorder.models)
        await glide(pilot, (40, 8), (41, 9), (40, 10))
        await until(pilot, lambda: "▸ east" in shown(screen))
        data = tasks.read_trials(path)
        assert [trial.task for trial in data.trials] == ["west", "east"]
        observer = Sampling(areas=tasks.areas_beside(path)).observer([data.trials[0].trace])
        assert [observer.visits(trial.trace).areas for trial in data.trials] == [["a"], ["graph"]]
        await pilot.press("u")
        assert tasks.read_trials(path).tasks == ["west"]
    continued = open_recorder(path=str(path))().recorder
    assert continued.counts == {"west": 1}
    continued.file.add(data.trials[1])
    assert tasks.read_trials(path).tasks == ["east", "west"]


@pytest.mark.parametrize("seed", range(8))
def test_after_one_trial_of_each_task_the_area_decides_whatever_the_pace(seed, tmp_path):
    rng, specs = random.Random(seed), [RecognizerSpec.parse("blend")]
    screen = open_recorder(path=str(tmp_path / "mine.csv"), tasks=["west", "east"], specs=specs)()
    recorder, now = screen.recorder, 0
    for task, x in ("west", 90), ("east", 840), (None, 840):
        recorder.begin(task)
        for point in (x, 300), (x + 27, 313), (x, 327):
            recorder.move(now, *point)
            now += rng.choice([30, 50, 120, 300])
        if task:
            recorder.keep(now)
    recorder.adopt(0, tasks.train(recorder.data, specs[0], recorder.sampling))
    for rest in range(0, REST_MS, 500):
        recorder.advance(now + rest)
        assert recorder.trackers[0].verdict.task == "east"


def test_a_rest_starts_the_guess_afresh_but_never_ends_a_recording(tmp_path):
    recorder = TrialRecorder(TrialFile(tmp_path / "mine.csv"), ODD_AREAS, ["one"], [])
    for task, points in (None, 1), ("one", 2):
        recorder.begin(task)
        recorder.move(0, 1, 1)
        recorder.advance(REST_MS + 1)
        recorder.move(REST_MS + 2, 2, 2)
        assert recorder.attempt.moves == points
    recorder.keep(REST_MS + 50)
    assert tasks.read_trials(tmp_path / "mine.csv").trials[0].trace.duration_ms == REST_MS + 50
    assert tasks.areas_beside(tmp_path / "mine.csv") == ODD_AREAS


def odd_traces():
    still = Trial(ODD, ODD, trace((0, -5, 9000)))
    data = TaskData(ODD, [still, *trace_trials(each=2, points=20).trials])
    return trials_screen(data, Sampling(areas=ODD_AREAS), RECOGNIZERS)


def odd_symbols():
    one = Trial(ODD, ODD, columns=([ODD],))
    return trials_screen(TaskData(ODD, [one, *symbol_trials(each=1).trials]))


def odd_recorder():
    return open_recorder(sampling=Sampling(areas=ODD_AREAS), tasks=[ODD, "b"])()


@pytest.mark.parametrize("make", [odd_traces, odd_symbols, odd_recorder])
async def test_random_keys_clicks_and_resizes(make, tmp_path, monkeypatch, seed=0, moves=35):
    monkeypatch.chdir(tmp_path)
    rng, screen = random.Random(seed), make()
    keys = "space space space left right up down + - [ ] t tab enter escape escape home end"
    keys += " pagedown m w g h n u r s 3 ? T"
    async with showing(screen, (80, 24)) as pilot:
        await until(pilot, lambda: "[/b] 日本" in shown(screen))
        for _ in range(moves):
            width, height = pilot.app.size
            cells = [(rng.randrange(width), rng.randrange(height - 1)) for _ in range(2)]
            if (luck := rng.random()) < 0.1:
                await pilot.resize_terminal(rng.randint(8, 130), rng.randint(4, 40))
            elif luck < 0.2:
                await pilot.click(offset=cells[0])
            elif luck < 0.4:
                await glide(pilot, cells[0], (cells[1][0] + luck, cells[1][1] + luck))
            else:
                await pilot.press(rng.choice(keys.split()))
            assert "\x1b" not in shown(screen)
        assert pilot.app.is_running
