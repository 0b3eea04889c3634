"""A mixer that is trained offline. The protocol's own tests are in evaluation/test_protocols.py."""

import math
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spa_core import END, Mixer, evaluate, load, log_from_sessions
from spa_core.logs import log_from_columns
from spa_core.predictors.algorithms.mixer.offline import algorithm, training
from spa_core.predictors.algorithms.mixer.offline.features import COLUMNS
from spa_core.predictors.event import OBSERVE, Names
from spa_core.predictors.numbering import number_log, with_ends
from spa_core.predictors.saving import Damaged, read_file
from spa_core.predictors.structures.candidates import OUTCOME


def claims(cases=300, seed=0, noise=0):
    """Synthetic claims, as (case, time, action, context).

    The first event's channel decides the outcome, four events later. A slow check is repeated.
    """
    chance, rows = random.Random(seed), []
    for case in range(cases):
        time, channel, is_slow = case * 1000.0, chance.choice(["web", "post"]), case % 3 == 0
        steps = ["open", *chance.sample(["scan", "file"], 2), "check"]
        steps += ["recheck"] * is_slow + ["decide", "pay" if channel == "web" else "refuse"]
        for step in steps:
            time += chance.uniform(1, 2) * (3000 if step == "check" and is_slow else 10)
            context = {f"noise {n}": str(chance.random())[: 3 + n % 9] for n in range(noise)}
            rows.append((case, time, step, context | {"channel": channel * (step == "open")}))
    return rows


def log_of(rows):
    case, time, action, contexts = zip(*rows, strict=True)
    context = {name: [each[name] for each in contexts] for name in contexts[0]}
    return log_from_columns(action, session=list(map(str, case)), time=time, context=context)


def observe(mixer, actions, channel="web", pause=15.0, session=None):
    for place, action in enumerate(actions.split()):
        context = {"channel": channel * (place == 0)}
        time = 5000 + 15 * place + (pause if place >= 3 else 0)
        mixer.observe(action, time=time, context=context, session=session)
    return mixer


def network_of(mixer):
    return mixer._own_model().memory.model.network


@pytest.fixture(scope="module")
def trained():
    return Mixer().fit(log_of(claims()))


@pytest.fixture
def fitted(trained):
    return trained.clone()


@pytest.mark.parametrize(("channel", "outcome"), [("web", "pay"), ("post", "refuse")])
def test_an_attribute_of_an_early_event_decides_and_is_named(fitted, channel, outcome):
    best = observe(fitted, "open scan file check decide", channel).predict()[0]
    assert best.action == outcome
    assert best.probability > 0.9
    evidence = fitted.explain(outcome).evidence
    assert evidence[0].source == "with the earlier values of channel"
    assert sum(term.share for term in evidence) == pytest.approx(best.probability)


@pytest.mark.parametrize(("pause", "following"), [(0, "decide"), (4000, "recheck")])
def test_the_pace_decides(fitted, pause, following):
    assert observe(fitted, "open file scan check", pause=pause).predict()[0].action == following


def last_prediction(mixer, channel, week):
    for step, action in enumerate(["open", "scan", "file", "check", "decide"]):
        time, context = week * 7 * 86400 + 5000 + 15 * step, {"channel": channel * (step == 0)}
        mixer.observe(action, time=time, context=context, session=week)
    return mixer.predict(session=week)


def test_the_calendar_date_plays_no_part():
    """All claims of the first weeks are paid and all later ones refused, whatever their channel."""
    rows = [
        (case, time + case // 50 * 140 * 86400, action, context)
        for case, time, step, context in claims(100)
        for action in [("pay", "refuse")[case // 50] if step in ("pay", "refuse") else step]
    ]
    mixer = Mixer().fit(log_of(rows))
    chances = []
    for week in 0, 20:
        last_prediction(mixer, "web", week)
        chances.append(network_of(mixer).work["chances"][:2].tolist())
    assert chances[0] == chances[1]


def test_a_released_network_that_learned_dates_opens_and_predicts(tmp_path):
    """Version 0.2.0 saved it after `fit` on `claims(150)`."""
    load(Path(__file__).with_name("version-2-offline.spa")).save(tmp_path / "again")
    best = last_prediction(load(tmp_path / "again"), "post", 2000)[0]
    assert best == ("refuse", pytest.approx(0.940623, abs=1e-5))  # as that version predicts


def test_it_predicts_the_start_and_the_end(fitted):
    assert fitted.predict()[0].action == "open"
    best = observe(fitted, "open scan file check decide pay").predict(99)
    assert best[0].action == END
    assert 0.95 < sum(probability for _, probability in best) <= 1 + 1e-9


def test_the_telling_column_is_found_among_too_many():
    mixer = Mixer().fit(log_of([(*row[:3], row[3] | {"next": after[2]}) for row, after in ahead()]))
    columns = mixer._names.contexts.columns.names
    assert len(network_of(mixer).columns) == COLUMNS
    assert columns[network_of(mixer).columns[0]] == "next"


def ahead():
    rows = claims(100, noise=2 * COLUMNS)
    return zip(rows, [*rows[1:], rows[0]], strict=True)


def test_it_is_calibrated_where_nothing_can_be_known():
    chance = random.Random(0)
    rows = [
        (case, chance.uniform(0, 9e4) + 1e5 * step, action, {"who": str(chance.randrange(40))})
        for case in range(300)
        for step, action in enumerate(chance.choices("abc", [6, 3, 1], k=chance.randint(1, 15)))
    ]
    trace = evaluate(log_of(rows), ["mixer"], protocol="cases", keep_traces=True).results[0].trace
    assert trace.confidence.mean() == pytest.approx(trace.credit().mean(), abs=0.03)
    assert trace.credit().mean() > 0.5


def test_training_is_repeatable(trained, tmp_path):
    trained.save(tmp_path / "one")
    Mixer().fit(log_of(claims())).save(tmp_path / "other")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "other").read_bytes()


def numbered(rows):
    events, names, _ = number_log(log_of(rows), Names(), "sessions", one_user=True)
    names = names(0).copy()
    return with_ends(events, names), names


def test_interpreted_training_equals_compiled(monkeypatch):
    events, names = numbered(claims(42))
    monkeypatch.setattr(training, "_MOST_WORK", 0)
    monkeypatch.setattr(training, "_LEAST_PASSES", 1)
    compiled, interpreted = Mixer().new_model(), Mixer().new_model()
    compiled.fit(events, names)
    for program in training.PROGRAMS:
        monkeypatch.setattr(program, "compiled", program.entry)
    interpreted.fit(events, names)
    one, other = (model.memory.model.network for model in (compiled, interpreted))
    assert one.weights.tobytes() == other.weights.tobytes()
    assert one.blend == other.blend


def test_interpreted_predictions_equal_compiled_at_strange_times():
    events, names = numbered(claims(60))
    compiled = Mixer().new_model()
    compiled.fit(events, names)
    interpreted, played = compiled.clone(), events[:30].copy()
    interpreted.interpret()
    played["mode"][:15] = OBSERVE
    played["time"][::4] = np.resize([math.nan, math.inf, -1e300, -5.0, 9e14], 8)
    outcomes = np.zeros((2, len(played)), OUTCOME)
    for model, own in zip((compiled, interpreted), outcomes, strict=True):
        model.run(played, names, own)
    assert compiled.algorithm is algorithm.ALGORITHM
    assert np.array_equal(*outcomes)
    assert compiled.memory.sessions.items.tobytes() == interpreted.memory.sessions.items.tobytes()


def test_the_numbers_of_unseen_actions_do_not_matter(fitted):
    other = observe(fitted.clone(), "x y z new", session="elsewhere")
    for mixer in fitted, other:
        observe(mixer, "open new scan odd file check decide")
    assert fitted.predict(9) == other.predict(9)


def test_a_session_with_more_actions_than_it_counts():
    steps = [f"step {number}" for number in range(90)]
    chance = random.Random(0)
    cases = [[side, *steps, side + " done"] for side in chance.choices("ab", k=30)]
    result = evaluate(log_from_sessions(cases), ["mixer"], protocol="cases").results[0]
    assert result.metrics.hit_rate > 0.98


def test_a_loaded_mixer_continues_its_sessions_and_its_learning(fitted, tmp_path):
    observe(fitted, "open scan", "post", session="a")
    fitted.observe("open", session="without a time")
    fitted.save(tmp_path / "model")
    loaded = load(tmp_path / "model").compile()
    assert loaded.program is algorithm.ALGORITHM.program
    for action in "file", "check", "new", "decide", "refuse":
        for session in "a", "without a time":
            assert loaded.predict(9, session=session) == fitted.predict(9, session=session)
            for mixer in fitted, loaded:
                mixer.learn(action, time=6000, session=session)


def test_learning_afterwards_overrules_the_network(fitted):
    for _ in range(60):
        for action in "open", "escalate", "scan", "escalate":
            fitted.learn(action)
        fitted.start_session()
    fitted.learn("open")
    assert fitted.predict()[0].action == "escalate"
    assert fitted.predict()[0].probability > 0.8


def test_a_changed_file_is_refused_or_harmless(fitted, tmp_path):
    observe(fitted, "open scan file").save(tmp_path / "model")
    saved, refused = read_file(tmp_path / "model"), 0
    for name, array in saved.arrays.items():
        for value in (-2, 0, 1, 40, 70, 2**31, None) if name.startswith("offline.") else ():
            changed = array.astype(np.int64 if array.dtype.kind in "iu" else np.float64).copy()
            changed.flat[0] = value or 0
            arrays = saved.arrays | {name: changed.ravel()[1:] if value is None else changed}
            model = Mixer().new_model()
            names = Names(saved.action_names, saved.state_names)
            try:
                model.load(replace(saved, arrays=arrays), names)
            except Damaged:
                refused += 1
                continue
            if value in (40, 70):
                model.interpret()  # so that a wrong index raises
            model.step((3, 0, 7000.0, 0, 0, 0, False, OBSERVE), names)
            assert 0 < sum(share for *_, share in model.best_listed(ASKED, names, 20)) <= 1 + 1e-9
    assert refused > 40


ASKED = -1, 0, math.nan, 0, 0, 0, False, 2


def test_the_network_keeps_to_the_memory_parameter():
    log = log_of(claims(noise=12))
    assert network_of(Mixer(memory=1).fit(log)).weights.nbytes < 1e6
    assert network_of(Mixer().fit(log)).weights.nbytes > 1e6


@pytest.mark.parametrize("cases", [1, 2, 10])
def test_a_few_sessions_are_enough(cases):
    chance, routine = random.Random(0), ["a", "b", "c", "d"]
    log = log_from_sessions(
        [[*routine, chance.choice("xy")] * (100 // cases) for _ in range(cases)]
    )
    assert observe(Mixer().fit(log), "a b").predict()[0].action == "c"


def test_a_mixer_that_is_not_fitted_loads_none_of_this():
    code = "import sys, spa_core; spa_core.Mixer().learn('a'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"mixer.online.voting" in modules
    assert b"offline" not in modules


@pytest.mark.parametrize(
    "sessions",
    [
        [[f"once {number}"] for number in range(200)],
        [[f"once {number}" for number in range(400)]],
        [["same"] * 400],
        [["same"]] * 200,
        [["a", "b", "c"]] * 100,
        [["hub", f"spoke {number % 150}"] * 2 for number in range(300)],
    ],
)
def test_logs_with_nothing_or_too_much_to_choose_from(sessions, tmp_path):
    Mixer().fit(log_from_sessions(sessions)).save(tmp_path / "model")
    predictions = observe(load(tmp_path / "model"), "hub").predict(999)
    assert 0 < sum(probability for _, probability in predictions) <= 1 + 1e-9
