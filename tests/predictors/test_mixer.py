"""What is particular to the mixer. It also passes every check in test_checks.py."""

import random
import subprocess
import sys
import zipfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import spa_core
from scripts import fit_mixer
from spa_core import Mixer, evaluate, log_from_sessions, read_log
from spa_core.evaluation.stream import Stream
from spa_core.logs import ReadOptions, log_from_columns
from spa_core.predictors.algorithms.mixer.base.fitting import excerpt
from spa_core.predictors.algorithms.mixer.online import network
from spa_core.predictors.algorithms.mixer.online.contexts import (
    CONTEXTS,
    LARGEST,
    MOST_COLUMNS,
    NO_KEY,
    SESSION,
    find_row,
)
from spa_core.predictors.algorithms.mixer.online.history import ACTION, TIME_STEP, TRACKED
from spa_core.predictors.event import OBSERVE
from spa_core.predictors.registry import PUBLISHED
from spa_core.predictors.saving import Damaged, Saved, read_file
from spa_core.predictors.structures.candidates import OUTCOME
from spa_core.predictors.structures.network import (
    FIRST_RANK,
    RUNNERS_UP,
    add_feature,
    backpropagate,
    decide,
    note_errors,
)
from spa_core.predictors.structures.pool import in_use, record
from tests.generated import as_log, sessions
from tests.lengths import length

BYTES_PER_ACTION = ACTION.itemsize + 8  # the candidates keep two numbers too


@pytest.fixture(autouse=True)
def compiled():
    Mixer().compile()


def hit_rate(log, predictor="mixer"):
    return evaluate(log, [predictor], warmup=0.2).results[0].metrics.hit_rate


def play(model, stream, start=0, stop=None):
    events = stream.events[start:stop]
    outcomes = np.zeros(len(events), OUTCOME)
    model.run(events, stream.names(0), outcomes)
    return outcomes


@pytest.fixture(scope="module")
def busy():
    """It has every column, overlapping sessions, strange times, and over a megabyte to learn."""
    chance = random.Random(1)
    events = [event for session in sessions(1, 6000, alphabet=300, states=3) for event in session]
    log = log_from_columns(
        [f"{action} f{chance.randrange(3)} {chance.randrange(2)}" for action, _ in events],
        state=[state for _, state in events],
        session=[f"{index // 400} {index // 3 % 3}" for index in range(len(events))],
        time=np.cumsum([chance.choice([0, 1, 40, 5000]) for _ in events]),
        options=ReadOptions(words=2),
    )
    stream = Stream.of(log)
    spoiled = stream.events["time"][::9]
    spoiled[:] = np.resize([np.nan, np.inf, -1e300, -5.0], len(spoiled))
    return stream


@pytest.mark.parametrize("sample", ["editor", "shell", "form", "habits"])
def test_it_beats_every_published_predictor_on_logs_it_was_not_fitted_on(sample):
    assert evaluate(read_log(sample), [*PUBLISHED, "mixer"]).ranked[0].predictor.name == "mixer"


def test_it_learns_a_routine_from_one_showing():
    mixer = Mixer()
    for action in "abcdefa":
        mixer.learn(action)
    for action in "bcdef":
        assert mixer.predict(top_k=1)[0].action == action
        mixer.learn(action)


@pytest.mark.parametrize("column", ["state", "text", "time"])
def test_it_uses_what_a_log_has_besides_actions(column):
    """Only the column tells which answer follows each question."""
    chance, mixer, now, right = random.Random(0), Mixer(), 0.0, 0
    for _ in range(300):
        answer = chance.choice(["yes", "no"])
        now += 1 if answer == "yes" else 600
        time, state = now if column == "time" else None, answer if column == "state" else None
        mixer.learn("ask", text=f"ask {answer}" if column == "text" else None, time=time)
        right += mixer.predict(state=state)[0].action == answer
        mixer.learn(answer, state=state, time=time)
    assert right > 280


def test_it_learns_that_an_argument_carries_over():
    """Each "edit" line is new, so only its words say which known line will follow."""
    files, mixer, right = [f"f{number}" for number in range(12)], Mixer(), []
    for file in files:
        mixer.learn(f"run {file}")
    chance = random.Random(0)
    for turn in range(150):
        file = chance.choice(files)
        mixer.learn(f"edit +{turn} {file}")
        right.append(mixer.predict()[0].action == f"run {file}")
        mixer.learn(f"run {file}")
    assert all(right[-40:])


def test_it_learns_that_nothing_comes_twice_in_a_session():
    chance = random.Random(0)
    log = log_from_sessions([chance.sample("abcdef", 6) for _ in range(400)])
    best_possible = np.mean([1 / left for left in range(1, 7)])
    assert hit_rate(log) == pytest.approx(best_possible, abs=0.025)


def test_its_confidence_is_the_true_chance_even_when_new_actions_take_the_rest():
    chance = random.Random(0)
    actions = ["usual" if chance.random() < 0.6 else f"new{index}" for index in range(10_000)]
    result = evaluate(log_from_sessions([actions]), ["mixer"], keep_traces=True).results[0]
    assert result.trace.confidence[2000:].mean() == pytest.approx(0.6, abs=0.02)


def test_it_is_calibrated():
    log = as_log(*(sessions(seed, 4000, alphabet=40) for seed in range(10)))
    assert evaluate(log, ["mixer"], warmup=0.2).results[0].calibration.error < 0.015


def test_a_prediction_depends_on_nothing_of_its_event_but_the_state(busy):
    model = Mixer().new_model()
    play(model, busy, 0, 3000)
    for index in range(3000, 3020):
        other, outcome = busy.events[index : index + 1].copy(), np.zeros(1, OUTCOME)
        other["action"], other["text"], other["time"] = 0, 12345, 1e6
        model.clone().run(other, busy.names(0), outcome)
        assert outcome["confidence"] == play(model, busy, index, index + 1)["confidence"]


def test_chunks_clones_and_restarts_change_nothing_under_a_full_memory(busy):
    origin = Mixer(memory=1).new_model()
    used = origin.clone()
    whole = play(used, busy)
    assert (used.memory.model.counts.sizes["generation"] > 8).all()

    cuts = [0, *sorted(random.Random(0).sample(range(1, len(busy)), 60)), len(busy)]
    model, parts = origin, []
    for start, stop in pairwise(cuts):
        model = model.clone()
        parts.append(play(model, busy, start, stop))
    assert np.array_equal(np.concatenate(parts), whole)
    assert np.array_equal(play(used.restarted(origin), busy), whole)


@pytest.mark.filterwarnings("error")
def test_interpreted_equals_compiled_as_rows_are_recycled_and_counts_halved(busy):
    compiled = Mixer(memory=1).new_model()
    play(compiled, busy, 0, LARGEST - 50)
    interpreted = compiled.clone()
    interpreted.interpret()
    outcomes = [play(each, busy, LARGEST - 50, LARGEST + 50) for each in (compiled, interpreted)]
    assert np.array_equal(*outcomes)
    assert compiled.parts.net.tobytes() == interpreted.parts.net.tobytes()
    assert compiled.parts.kinds.items.tobytes() == interpreted.parts.kinds.items.tobytes()
    assert compiled.memory.sessions.items.tobytes() == interpreted.memory.sessions.items.tobytes()


@pytest.mark.parametrize("megabytes", [1, 3])
def test_the_memory_cap_holds_and_it_goes_on_learning(megabytes):
    routine = [f"step{number}" for number in range(7)] * 30
    stream = Stream.of(log_from_sessions([[*(f"once_{n}" for n in range(30_000)), *routine]]))
    model = Mixer(memory=megabytes).new_model()
    outcomes = play(model, stream)
    kept = model.nbytes - BYTES_PER_ACTION * len(stream.names(0).actions)
    assert 0.35e6 * megabytes < kept <= 1e6 * megabytes  # rows of one follower take less
    assert (outcomes["probability"][-100:] > 0.8).all()

    counts = model.memory.model.counts
    rows = {
        key: row for row, key in enumerate(in_use(counts.rows)["key"].tolist()) if key != NO_KEY
    }
    assert {key: find_row(counts, key) for key in rows} == rows


def test_evidence_gives_true_counts():
    chance, mixer = random.Random(3), Mixer()
    actions = [*chance.choices("abc", [5, 2, 1], k=200), "a"]
    for action in actions:
        mixer.learn(action)
    followers = [after for before, after in pairwise(actions) if before == "a"]
    true = {
        "overall": f"{actions.count('b')} of {len(actions)} times",
        "in this session": f"{actions.count('b')} of {len(actions)} times",
        "after a": f"{followers.count('b')} of {len(followers)} times",
    }
    explanation = mixer.explain("b")
    named = [term for term in explanation.evidence if term.source in true]
    assert named
    assert all(term.detail.startswith(true[term.source]) for term in named)
    assert sum(term.share for term in explanation.evidence) == pytest.approx(
        explanation.probability
    )


def test_the_gradient_is_on_average_that_of_the_log_chance():
    chance, net, winner = np.random.default_rng(0), record(network.NETWORK), FIRST_RANK
    kinds = np.zeros(network.KINDS, network.KIND)
    kinds["weights"] = chance.normal(0, 0.15, kinds["weights"].shape)
    net["subject_count"], net["priors"][RUNNERS_UP] = winner + 2, -2.0
    for subject in range(winner + 2):
        add_feature(net, subject, 1 + subject, tuple(chance.normal(size=4)))
    start, turns = kinds["weights"].copy(), 100
    for _ in range(turns):
        decide(net, kinds)
        note_errors(net, winner)
        backpropagate(net, kinds, 0.3)

    def log_chance(kind, change):
        kinds["weights"] = start
        kinds["weights"][kind] += change
        decide(net, kinds)
        return np.log(net["chances"][winner])

    for kind in range(winner + 3):
        direction = chance.normal(size=start[kind].shape)
        slope = (log_chance(kind, 1e-4 * direction) - log_chance(kind, -1e-4 * direction)) / 2e-4
        mean = (kinds["gradient"][kind] * direction).sum() / turns
        assert mean == pytest.approx(slope, rel=0.1, abs=0.01)


@pytest.mark.parametrize("name", ["rate", "poll_rate", "habit_rate"])
def test_each_rate_matters_and_is_safe_at_both_ends(name):
    log = as_log(sessions(0, 8000))
    parameter = next(each for each in Mixer.parameters if each.name == name)
    ends = [Mixer(**{name: end}) for end in (parameter.low, parameter.high)]
    assert not np.array_equal(*(play(each.new_model(), Stream.of(log)) for each in ends))
    assert min(hit_rate(log, each) for each in ends) > hit_rate(log) - 0.03


def test_fitting_helps_users_that_it_has_not_seen():
    fitted_on, others = (as_log(*(sessions(first + n) for n in range(30))) for first in (0, 100))
    users = {fit_mixer.SOURCES[0]: fit_mixer.users_of(fitted_on)}
    before, after = (fit_mixer.hit_rates(others, fit_mixer.fit(users, n)) for n in (1, 400))
    assert after.mean() > before.mean() + 0.01


def test_an_excerpt_varies_the_sessions_but_not_what_is_in_them():
    log = log_from_sessions([[f"{session} {n}" for n in range(5)] for session in range(40)])
    events, chance = fit_mixer.users_of(log)[0].events, np.random.default_rng(0)
    original, jumps = events.tobytes(), set()
    for _ in range(30):
        actions = excerpt(events, fit_mixer.PLAN, chance)["action"]
        steps, inside = np.diff(actions), actions[:-1] % 5 < 4
        assert (steps[inside] == 1).all()
        jumps.update(np.diff(actions // 5).tolist())
    assert {-1, 1, 2} <= jumps
    assert events.tobytes() == original


def saved_of(model, stream, slots=(0, 1, 2)):
    names = stream.names(0)
    arrays = {name: array.copy() for name, array in model.save(slots, names).items()}
    return Saved("mixer", False, {}, names.actions.names, names.states.names, [], [*slots], arrays)


def loaded(saved, stream):
    model = Mixer(memory=1).new_model()
    model.load(saved, stream.names(0))
    return model


def same_arrays(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[n], other[n]) for n in one)


def changed(stream, **fields):
    events = stream.events.copy()
    for name, values in fields.items():
        events[name] = values
    return replace(stream, events=events)


def test_two_interleaved_routines_are_learned_as_well_as_whole_ones():
    chance, routines = random.Random(0), ["abcadbe", "acbdcea"]
    waiting = {0: [], 1: []}
    for number in range(120):
        waiting[number % 2] += [(number, action) for action in routines[number % 2]]
    turns = chance.sample([0, 1], counts=map(len, waiting.values()), k=7 * 120)
    mixed = [waiting[turn].pop(0) for turn in turns]

    def hits(events):
        mixer, right = Mixer(), []
        for session, action in events:
            right.append([best.action for best in mixer.predict(1, session=session)] == [action])
            mixer.learn(action, session=session)
        return np.mean(right[len(right) // 5 :])

    # Only each session's second action is in doubt: it tells which routine this is.
    assert hits(mixed) > 6 / 7
    assert hits(mixed) > hits(sorted(mixed, key=lambda event: event[0])) - 0.5 / 7 - 0.02


def test_slot_numbers_change_nothing(busy):
    moved = changed(busy, session=50 - 7 * busy.events["session"])
    assert np.array_equal(*(play(Mixer(memory=1).new_model(), each) for each in (busy, moved)))


def test_observing_and_asking_change_nothing_that_was_learned(busy):
    model = Mixer(memory=1).new_model()
    play(model, busy, 0, 3000)
    before = saved_of(model, busy, ()).arrays
    play(model, changed(busy, mode=OBSERVE), 3000)
    assert same_arrays(saved_of(model, busy, ()).arrays, before)

    mixer = Mixer().learn_log(log_from_sessions([[*"abcab"]]))
    before = mixer._saved().arrays
    mixer.predict(state="new"), mixer.predict(session="new"), mixer.explain("c")
    assert same_arrays(mixer._saved().arrays, before)


@pytest.mark.parametrize("before_learning", [False, True])
def test_a_session_is_scored_the_same_whatever_others_were_observed(before_learning):
    def scores(with_others):
        chance, mixer, found = random.Random(0), Mixer(), []

        def other(turn):
            if with_others:
                mixer.observe(f"x {turn}", state=f"y{turn}", time=turn, text="z", session=turn % 3)

        for turn in range(300):
            if before_learning:
                other(turn)
            mixer.learn(chance.choice("abc"), time=turn)
        for turn in range(4 * TRACKED):
            other(-turn)
            found.append(mixer.predict(session="own"))
            mixer.observe(chance.choice(["a", "b", f"new{turn}"]), time=turn, session="own")
        return found

    assert scores(True) == scores(False)


def test_an_observed_session_knows_what_it_has_had():
    chance = random.Random(0)
    mixer = Mixer().learn_log(log_from_sessions([chance.sample("abcdef", 6) for _ in range(400)]))
    for session in range(20):
        *first, last = chance.sample("abcdef", 6)
        for action in first:
            mixer.observe(action, session=session)
        assert mixer.predict(session=session)[0].action == last


def test_a_long_session_tracks_the_actions_that_it_used_last():
    actions = [each for number in range(3 * TRACKED) for each in ("usual", f"once{number}")]
    stream, model = Stream.of(log_from_sessions([actions])), Mixer().new_model()
    play(model, stream)
    arrays, names = saved_of(model, stream, [0]).arrays, stream.names(0).actions.names
    tracked = [names[each] for each in arrays["sessions.use_action"]]
    counts = dict(zip(tracked, arrays["sessions.use_count"], strict=True))
    assert counts == dict.fromkeys(actions[3 - 2 * TRACKED :], 1) | {"usual": 3 * TRACKED}


def test_saving_and_loading_change_nothing_under_a_full_memory(busy):
    uncut = changed(busy, text=0, mode=np.resize([0, 0, 0, 0, OBSERVE], len(busy)))
    straight, model, parts = Mixer(memory=1).new_model(), Mixer(memory=1).new_model(), []
    whole = play(straight, uncut)
    for start, stop in pairwise([0, 0, 1, 2, 37, 700, 701, 2500, 5003, 5500, len(uncut)]):
        parts.append(play(model, uncut, start, stop))
        model = loaded(saved_of(model, uncut), uncut)
    assert np.array_equal(np.concatenate(parts), whole)
    assert same_arrays(saved_of(model, uncut).arrays, saved_of(straight, uncut).arrays)


def test_saving_between_sessions_changes_no_prediction_though_text_was_cut(tmp_path):
    def predictions(reopens):
        chance, mixer, found = random.Random(0), Mixer(memory=1), []
        for _ in range(12):
            for _ in range(400):
                action = f"a{chance.randrange(30)}"
                found.append(mixer.predict())
                mixer.learn(action, text=f"{action} {chance.randrange(3)}")
            mixer.end_session()
            if reopens:
                mixer.save(tmp_path / "mixer.spa")
                mixer = Mixer.load(tmp_path / "mixer.spa")
        return found

    assert predictions(True) == predictions(False)


def test_a_file_is_the_same_whatever_the_cut_text_was(tmp_path):
    def content(secret):
        chance, mixer = random.Random(0), Mixer(memory=1)
        for _ in range(3000):
            action = f"a{chance.randrange(40)}"
            mixer.learn(action, text=f"{action} {secret}{chance.randrange(5)}")
        mixer.save(tmp_path / "mixer.spa")
        return (tmp_path / "mixer.spa").read_bytes()

    assert content("hunter") == content("swordfish")


def test_a_file_holds_no_ended_session_exact_time_or_old_order(tmp_path):
    chance, mixer = random.Random(0), Mixer()
    for turn in range(2 * LARGEST):
        mixer.learn(f"a{chance.randrange(30)}", time=1.7e9 + 7.3 * turn)
    mixer.end_session()
    mixer.save(tmp_path / "mixer.spa")
    arrays = read_file(tmp_path / "mixer.spa").arrays
    assert not any(SESSION in CONTEXTS[each].facts for each in set(arrays["rows.context"].tolist()))
    times = np.concatenate([array[array > 1e9] for array in arrays.values() if array.dtype == "f8"])
    assert len(times) == 30 + 1
    assert not (times % TIME_STEP).any()
    assert arrays["rows.age"].max() == LARGEST
    order = np.lexsort((arrays["rows.hash"], arrays["rows.context"]))
    assert np.array_equal(order, np.arange(len(order)))


def test_a_file_stops_growing_at_the_cap(tmp_path):
    chance, mixer, sizes = random.Random(0), Mixer(memory=1), []
    for _ in range(4):
        mixer.learn_log(log_from_sessions([chance.choices("abcdefghij", k=50) for _ in range(400)]))
        mixer.save(tmp_path / "mixer.spa")
        sizes.append((tmp_path / "mixer.spa").stat().st_size)
    assert max(sizes) < 1.1 * sizes[0] < 500_000


@pytest.mark.filterwarnings("error")
def test_a_changed_array_is_refused_or_safe_to_run(busy):
    """Interpreted, an index that is out of bounds raises an error."""
    model, chance, verdicts = Mixer(memory=1).new_model(), np.random.default_rng(0), set()
    play(model, busy, 0, 300)
    saved = saved_of(model, busy)
    for name, array in saved.arrays.items():
        mutants = [array.reshape(-1)[1:], np.zeros(array.shape, "f2")]
        floats = array.dtype.kind == "f"
        for value in (np.nan, -1e4, 0.0, 1e4) if floats else (-2, 0, 17, 4094, 2 * 10**9):
            mutant = array.copy() if floats else array.astype(np.int64)
            mutant[chance.random(array.shape) < 0.7] = value
            mutants.append(mutant)
        for mutant in mutants:
            try:
                model = loaded(replace(saved, arrays=saved.arrays | {name: mutant}), busy)
            except Damaged:
                verdicts.add("refused")
                continue
            verdicts.add("run")
            model.interpret()
            assert (play(model, busy, 300, 300 + length(6))["confidence"] <= 1).all(), name
    assert verdicts == {"refused", "run"}


def test_a_follower_that_comes_twice_in_a_row_is_refused(busy):
    model = Mixer(memory=1).new_model()
    play(model, busy, 0, 300)
    saved = saved_of(model, busy)
    saved.arrays["followers.action"][1] = saved.arrays["followers.action"][0]
    with pytest.raises(Damaged):
        loaded(saved, busy)


def test_its_own_package_works_from_a_zip_file_and_loads_without_numba(tmp_path):
    mixer, package = Mixer(), Path(spa_core.__file__).parent
    for action in "abcab":
        mixer.learn(action)
    mixer.save(tmp_path / "mixer.spa")
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        for path in package.rglob("*"):
            if "__pycache__" not in path.parts and path != package / "__init__.py":
                archive.write(path, path.relative_to(package.parent))
        archive.writestr("spa_core/__init__.py", "")  # its lazy imports need a real file
    program = """
import sys
sys.path.insert(0, "app.zip")
from spa_core.predictors.algorithms import mixer
best = mixer.Mixer.load("mixer.spa").predict()[0]
print(best.action, "app.zip" in mixer.__file__, "numba" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == ["c", "True", "False"]


@pytest.mark.parametrize("columns", [1, 4, 40])
def test_it_finds_the_telling_context_column_and_names_it(columns):
    chance, mixer, right = random.Random(0), Mixer(), []
    for _ in range(300):
        context = {f"noise{n}": str(chance.randrange(2 + n**2)) for n in range(columns - 1)}
        context["exit"] = chance.choice("012")
        mixer.learn("build", context=context)
        answer = {"0": "run", "1": "edit", "2": "clean"}[context["exit"]]
        right.append(mixer.predict()[0].action == answer)
        explanation = mixer.explain(answer)
        mixer.learn(answer)
    assert np.mean(right[100:]) > 0.97
    assert "the same exit" in explanation.evidence[0].source


def test_the_order_of_context_columns_and_a_restart_change_nothing(tmp_path):
    def predictions(step, restart):
        chance, mixer, found = random.Random(0), Mixer(), []
        for turn in range(200):
            context = [(column, chance.choice(["", "x", "y"])) for column in "abcdef"]
            mixer.learn(chance.choice("pqr"), context=dict(context[::step]))
            if restart and turn % 40 == 1:
                mixer.save(tmp_path / "mixer.spa")
                mixer = Mixer.load(tmp_path / "mixer.spa")
            found.append(mixer.predict())
        return found

    assert predictions(1, False) == predictions(-1, True)


def test_more_context_columns_than_it_reads_do_no_harm(tmp_path):
    mixer = Mixer(memory=1)
    for turn in range(60):
        mixer.learn("ab"[turn % 2], context={str(n): str(turn) for n in range(MOST_COLUMNS + 9)})
    mixer.save(tmp_path / "mixer.spa")
    assert Mixer.load(tmp_path / "mixer.spa").predict() == mixer.predict()
    assert mixer.predict()[0].action == "a"
