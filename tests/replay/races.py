"""Races over generated logs, and what they should show."""

from collections import Counter

import pytest

from spa_core import Setup, evaluate
from spa_core.replay.log_race import LogRace
from spa_core.replay.snapshot import snapshot

LINE_UP = ["mixer", "onisi", "active-lezi", "jacobs-blockeel", "fxl:k=3"]


class OneSession:
    """A plug-in that cannot keep sessions apart: it counts what followed the last action."""

    def __init__(self):
        self.followers, self.last = {}, None

    def start_session(self):
        self.last = None

    def learn(self, action):
        self.followers.setdefault(self.last, Counter())[action] += 1
        self.last = action

    def predict(self):
        return dict(self.followers.get(self.last, {}))


WHOLE = f"{__file__}:OneSession"


def compiled_setup(specs=LINE_UP, scoring=None):
    setup = Setup.of(specs, scoring)
    for entry in setup.entries:
        entry.predictor.compile()
    return setup


def race_over(log, specs=LINE_UP, scoring=None, pretrain=None):
    return LogRace(log, compiled_setup(specs, scoring), pretrain)


def settled(race):
    race.resume()
    assert race.wait_until_ready(120)
    return snapshot(race)


def assert_shows_evaluation(race, log, **options):
    """The figures at the cursor are those of `evaluate` on `log`."""
    expected = evaluate(log, race.setup.entries, race.scoring, **options)
    for view, result in zip(settled(race).lanes, expected.results, strict=True):
        shown, wanted = vars(view.scored.metrics), vars(result.metrics)
        assert shown.pop("probability") == pytest.approx(wanted.pop("probability"), abs=5e-4)
        assert shown == pytest.approx(wanted, abs=1e-9)


def assert_shows_predictions(race, make_predictor_learn, state=None, **asked):
    """The lists at the cursor are those of a library predictor that was taught by the function."""
    for view in settled(race).lanes:
        predictor = view.lane.run.predictor.with_params()
        make_predictor_learn(predictor)
        expected = predictor.predict(race.scoring.top_k, state=state, **asked)
        assert [each.action for each in view.predictions] == [each.action for each in expected]
        shown = [each.probability for each in view.predictions]
        assert shown == pytest.approx([each.probability for each in expected], abs=0.00501)


def teach(sessions, opens_next=False):
    def teaching(predictor):
        for session in sessions:
            predictor.start_session()
            for action, state in session:
                predictor.learn(action, state=state)
        if opens_next:
            predictor.start_session()

    return teaching
