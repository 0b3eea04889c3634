"""Many sessions over one model, in the library and in `evaluate`."""

import math
import random

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from spa_core import FxL, create, evaluate
from spa_core.evaluation.stream import Stream
from spa_core.logs import log_from_columns
from spa_core.predictors.built_in import BUILT_IN
from tests import oracle
from tests.generated import interleaved, overlapping_log, sessions
from tests.predictors.test_oracle import DEFINITIONS

# These literal definitions keep all of a session in `history`, so swapping that is enough.
KINDS = ("ipam", "jacobs-blockeel", "onisi", "fxl", "adaptive-fxl", "markov", "ppm", "frequent")
SWAPPABLE = [spec for spec in DEFINITIONS if spec.partition(":")[0] in KINDS]


def assert_predicts_like(predictor, literal, **keywords):
    scores = {action: n for action, n in literal.scores(keywords["state"]).items() if n > 0}
    expected = {action: score / sum(scores.values()) for action, score in scores.items()}
    given = dict(predictor.predict(999, **keywords))
    assert given.keys() == expected.keys()
    assert all(math.isclose(given[action], share) for action, share in expected.items())


@pytest.mark.parametrize("alphabet", [8, 300])
@pytest.mark.parametrize("spec", SWAPPABLE)
def test_each_session_has_its_own_history(spec, alphabet):
    predictor, literal, histories = create(spec).compile(), DEFINITIONS[spec](), {}
    for action, state, session in interleaved(sessions(1, 500, alphabet, states=2)):
        literal.history = histories.setdefault(session, [oracle.START])
        assert_predicts_like(predictor, literal, state=state, session=session)
        predictor.learn(action, state=state, session=session)
        literal.learn(action, state)


@pytest.mark.parametrize("spec", [s for s in SWAPPABLE if not s.startswith(("ipam", "jacobs"))])
def test_observed_actions_are_context_for_what_is_learned(spec):
    predictor, literal, histories = create(spec).compile(), DEFINITIONS[spec](), {}
    chance = random.Random(0)
    for turn, (action, state, session) in enumerate(interleaved(sessions(2, 600, 20, states=2))):
        literal.history = histories.setdefault(session, [oracle.START])
        assert_predicts_like(predictor, literal, state=state, session=session)
        if chance.random() < (0.95 if turn // 60 % 3 == 0 else 0.2):
            predictor.observe(action, state=state, session=session)
            literal.history.append((state, action) if spec.startswith("onisi") else action)
        else:
            predictor.learn(action, state=state, session=session)
            literal.learn(action, state)


WITHOUT_SESSIONS = ("recent", "frequent", "after-last", "frecency")


@pytest.mark.parametrize("kind", [k for k in BUILT_IN if k.name not in WITHOUT_SESSIONS])
def test_it_learns_what_follows_an_action_that_it_only_observes(kind):
    predictor = kind().compile()
    for turn in range(40):
        for seen, chosen in ("copy", "paste"), ("find", "replace"):
            predictor.observe(seen, session=(name := f"{seen} {turn}"))
            predictor.learn(chosen, session=name)
    predictor.observe("copy")
    best = [each.action for each in predictor.predict(9)]
    assert not {"copy", "find"} & set(best)
    assert best[0] == "paste" or kind.name in ("lz78", "active-lezi")  # their phrases never grow


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_loop_in_time_order_gives_the_figures_of_evaluate(kind):
    events = interleaved(sessions(3, 700, 30, states=2))
    predictor, confidences = kind().compile(), []
    last = {session: turn for turn, (_, _, session) in enumerate(events)}
    for turn, (action, state, session) in enumerate(events):
        best = predictor.predict(1, state=state, session=session)
        confidences.append(best[0].probability if best else 0)
        predictor.learn(action, state=state, time=turn // 3, session=session)
        if last[session] == turn and turn % 2:  # ending a session only frees its memory
            predictor.end_session(session)
    result = evaluate(overlapping_log(events), [kind()], keep_traces=True).results[0]
    assert result.trace.confidence.tolist() == pytest.approx(confidences, rel=1e-12)


@pytest.mark.parametrize("kind", BUILT_IN)
@given(
    st.lists(st.lists(st.sampled_from("aabcd"), min_size=1), min_size=1),
    st.randoms(use_true_random=True),
)
def test_sessions_that_do_not_overlap_give_the_same_figures_in_both_orders(kind, played, chance):
    rows = [(action, str(number)) for number, each in enumerate(played) for action in each]
    rows = [(*row, time) for time, row in enumerate(rows)]
    chance.shuffle(rows)
    action, session, time = zip(*rows, strict=True)
    log, predictor = log_from_columns(action, session=session, time=time), kind().compile()
    in_time, whole = (evaluate(log, [predictor], order=order) for order in ("time", "sessions"))
    assert in_time.results[0].metrics == whole.results[0].metrics


@given(
    st.lists(st.tuples(*[st.sampled_from(each) for each in ("uv", "123", range(6))]), min_size=1)
)
def test_events_play_by_time_and_then_as_the_file_has_them(rows):
    user, session, time = zip(*rows, strict=True)
    steps = np.sign(np.diff(time))
    assume((steps < 0).sum() < 2 or steps.sum() > 0)  # a newest-first file is turned round
    log = log_from_columns(list(map(str, range(len(rows)))), user=user, session=session, time=time)
    stream = Stream.of(log)
    played = [int(log.actions[code]) for code in log.action[stream.in_log(np.arange(len(log)))]]
    assert played == sorted(range(len(rows)), key=lambda n: (user.index(user[n]), time[n]))
    holders = {}
    for row, event in zip(played, stream.events, strict=True):
        if event["opens"]:
            assert rows[row][:2] not in holders.values()
            holders[event["session"]] = rows[row][:2]
        assert holders[event["session"]] == rows[row][:2]


def test_two_routines_at_once_are_learned_as_well_as_apart():
    routines = [[(f"{name}{step % 5}", "") for step in range(200)] for name in "ab"]
    log = overlapping_log(interleaved(routines))
    in_time, whole = (evaluate(log, ["fxl"], order=order) for order in ("time", "sessions"))
    assert in_time.results[0].metrics.hit_rate == whole.results[0].metrics.hit_rate == 0.97


def test_ending_a_session_leaves_the_others_and_frees_its_memory():
    predictor = FxL()
    for action in "abcab":
        predictor.learn(action, session="kept")
    sizes = set()
    for name in range(300):
        predictor.observe("b", session=name)
        assert predictor.predict(session=name) == [("c", 1.0)]
        predictor.end_session(name)
        assert predictor.predict(session=name) == [("a", 1.0)]
        sizes.add(predictor._own_model().nbytes)
    assert len(sizes) == 1
    assert predictor.predict(session="kept") == [("c", 1.0)]
    assert predictor.explain("c", session="kept").evidence[0].source == "after a › b"


@pytest.mark.parametrize("keywords", [{"session": 1.5}, {"context": {"exit": 0}}])
def test_a_session_or_context_that_could_not_be_saved_is_refused(keywords):
    predictor = create("frequent")
    with pytest.raises(TypeError):
        predictor.learn("refused", **keywords)
    assert predictor.predict() == []
