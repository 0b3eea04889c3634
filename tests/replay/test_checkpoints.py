"""Models at the cursor come from checkpoints: the right ones, and with little relearning."""

from weakref import WeakSet

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spa_core import Scoring
from spa_core.compiler import compile_all
from spa_core.evaluation.runner import Runner
from spa_core.logs import Recorder
from spa_core.predictors.structures import frozen
from spa_core.progress import silent
from spa_core.replay import checkpoints, scheduler
from spa_core.replay.inspector import Inspector
from spa_core.replay.live import LiveRace, TypedInput, stream_after
from tests.generated import as_log, sessions
from tests.replay.races import (
    WHOLE,
    assert_shows_evaluation,
    assert_shows_predictions,
    compiled_setup,
    race_over,
    settled,
)

ACTIONS = [action for session in sessions(3, events=600) for action, _ in session][:600]
LOG = as_log([[(action, "") for action in ACTIONS]])
LINE_UP = ["active-lezi", "onisi", WHOLE]
MARGIN = 4


@pytest.fixture(autouse=True)
def every_model_is_slow_and_large(monkeypatch):
    monkeypatch.setattr(frozen, "_LARGE_BYTES", 1)
    monkeypatch.setattr(scheduler, "_REST_SECONDS", 0)
    changed = {"_MARGIN": MARGIN, "_MARGIN_SECONDS": 1e3, "_QUICK_SECONDS": 0, "_SLOW_SECONDS": 0}
    for name, value in {**changed, "_SECONDS_APART": 1e3, "_ALL": WeakSet()}.items():
        monkeypatch.setattr(checkpoints, name, value)


@pytest.fixture
def relearned(monkeypatch):
    """How many events each call has learned without scoring them."""
    counts, learn_until = [], Runner.learn_until

    def counting(runner, stop, *more):
        counts.append(stop - runner.position)
        learn_until(runner, stop, *more)

    monkeypatch.setattr(Runner, "learn_until", counting)
    return counts


def rest_at(race, position):
    race.seek(position)
    assert race.scheduler.wait_for(lambda: race.scheduler.is_idle, 60)
    settled(race)


def assert_has_learned(race, actions):
    assert_shows_predictions(race, lambda predictor: [predictor.learn(each) for each in actions])


@pytest.mark.parametrize("cursors", [[600], [600, 300], [300, 450], [0, 600]], ids=str)
def test_where_the_cursor_has_rested_what_if_and_undo_relearn_only_a_margin(cursors, relearned):
    race = race_over(LOG, LINE_UP)
    for cursor in cursors:
        rest_at(race, cursor)
    relearned.clear()
    branch = LiveRace.branching(race, TypedInput(Recorder(None)))
    branch.type("x")
    assert_has_learned(branch, [*ACTIONS[:cursor], "x"])
    branch.undo()
    branch.type("y")
    assert_has_learned(branch, [*ACTIONS[:cursor], "y"])
    assert sum(relearned) <= 2 * MARGIN * len(LINE_UP)


@pytest.mark.parametrize("typing", [False, True])
def test_a_run_leaves_its_model_at_the_end_and_its_figures_are_the_same(typing, relearned):
    race = race_over(LOG, ["mixer", "fxl"], Scoring(typing=typing))
    compile_all(program for run in race.runs for program in run.uncompiled)
    rest_at(race, 600)
    assert_shows_evaluation(race, LOG)
    for lane in race.lanes:
        lane.run.runner_job(600)(silent)
    assert sum(relearned) == 2 * MARGIN


def test_explaining_regrows_a_model_once_and_then_steps_back_cheaply(relearned):
    race, inspector = race_over(LOG, ["active-lezi"]), Inspector()
    rest_at(race, 600)
    race.suspend()
    for cursor, most in (400, 400), (399, MARGIN), (398, MARGIN):
        relearned.clear()
        race.cursor = cursor
        found = inspector.job(race, race.lanes[0])(silent)
        assert sum(relearned) <= most
        best = race.lanes[0].run.results.percents[cursor, 0] / 100
        assert found.explanations[0].probability == pytest.approx(best, abs=0.00501)


def test_a_model_beyond_the_budget_is_not_kept_and_idle_work_ends(monkeypatch, relearned):
    monkeypatch.setattr(checkpoints, "_NEAR_BUDGET_BYTES", 1)
    race = race_over(LOG, ["active-lezi"])
    rest_at(race, 300)
    relearned.clear()
    branch = LiveRace.branching(race, TypedInput(Recorder(None)))
    branch.type("x")
    assert_has_learned(branch, [*ACTIONS[:300], "x"])
    assert sum(relearned) == 300


def test_straight_after_a_jump_back_what_if_regrows_in_steps_and_only_once(monkeypatch, relearned):
    race = race_over(LOG, ["active-lezi"])
    rest_at(race, 600)
    race.suspend()
    race.cursor = 300
    monkeypatch.setattr(checkpoints, "CHUNK", 50)
    relearned.clear()
    branch = LiveRace.branching(race, TypedInput(Recorder(None)))
    run = branch.lanes[0].run
    assert not run.step(0, lambda: None)
    assert 0 < sum(relearned) <= 50
    branch.type("x")
    assert_has_learned(branch, [*ACTIONS[:300], "x"])
    assert sum(relearned) == 300


def test_a_replaced_run_leaves_its_share_of_the_budget_to_the_new_one(monkeypatch, relearned):
    race = race_over(LOG, ["fxl"])
    rest_at(race, 600)
    size = race.lanes[0].run.runner_job(600)(silent).model.nbytes
    monkeypatch.setattr(checkpoints, "_NEAR_BUDGET_BYTES", 1.3 * size)
    race.set_parameter(race.lanes[0], "k", race.lanes[0].run.predictor.params["k"] - 1)
    rest_at(race, 600)
    relearned.clear()
    race.lanes[0].run.runner_job(600)(silent)
    assert sum(relearned) == MARGIN


def test_a_job_from_before_an_undo_neither_uses_nor_leaves_a_wrong_checkpoint():
    race = LiveRace(stream_after(None), compiled_setup(["fxl"]), TypedInput(Recorder(None)))
    run = race.lanes[0].run
    for action in "ab" * 20:
        race.type(action)
    rest_at(race, 40)
    old = run.runner_job(40)
    for _ in range(38):
        race.undo()
    for action in "cd" * 19:
        race.type(action)
    rest_at(race, 40)
    assert not old(silent).model.knows(2)
    assert run.runner_job(40)(silent).model.knows(2)


def test_after_an_undo_the_figures_are_there_and_the_model_waits_for_the_screen(monkeypatch):
    race = LiveRace(stream_after(None), compiled_setup(["fxl"]), TypedInput(Recorder(None)))
    for action in "aba":
        race.type(action)
    rest_at(race, 3)
    monkeypatch.setattr(scheduler, "_DRAWING_SECONDS", 1e4)
    race.suspend()  # so that no thread slips in between the edit and the cursor's move
    race.undo()
    assert_has_learned(race, "ab")
    assert not race.scheduler.wait_for(lambda: race.scheduler.is_idle, 1e3)  # it returns at once
    race.type("b")
    assert_has_learned(race, "abb")


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30), st.booleans()), max_size=4))
def test_whatever_is_typed_and_undone_the_models_have_learned_what_stands(rounds):
    race = LiveRace(stream_after(None), compiled_setup(LINE_UP), TypedInput(Recorder(None)))
    standing = []
    for number, (typed, undone, rests) in enumerate(rounds):
        for action in ACTIONS[30 * number :][:typed]:
            race.type(action)
            standing.append(action)
        if rests:
            rest_at(race, len(standing))
        for _ in range(min(undone, len(standing))):
            race.undo()
            standing.pop()
        assert_has_learned(race, standing)
