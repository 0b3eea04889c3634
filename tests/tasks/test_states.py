import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core import tasks
from spa_core.errors import InputError
from spa_core.logs import log_from_sessions, read_log
from spa_core.tasks import RECOGNIZERS, Sampling
from tests.tasks.made_up import symbol_trials

actions = st.lists(st.sampled_from("abcd"), min_size=1, max_size=8)


@pytest.fixture(scope="module", params=RECOGNIZERS)
def model(request):
    return tasks.train(symbol_trials(), request.param)


def states(model, *sessions):
    log = tasks.with_task_states(log_from_sessions(sessions), model)
    return [log.states[state] for state in log.state]


@given(start=actions, one=actions, other=actions)
def test_an_event_and_those_after_it_do_not_change_its_state(model, start, one, other):
    kept = len(start) + 1
    assert states(model, start + one)[:kept] == states(model, start + other)[:kept]


def test_states_start_again_with_each_session(model):
    found = states(model, list("ddadddd"), list("cbccbcc"))
    assert (found[0], found[6], found[7], found[13]) == ("", "sort", "", "read")


def test_a_model_of_other_actions_is_refused(model):
    with pytest.raises(InputError, match="none of the actions"):
        states(model, ["open", "save"])


def test_a_trace_opens_as_visits_to_its_areas():
    log = read_log("grapher")
    assert set(log.actions) == {*tasks.areas_beside("grapher").names}
    assert (len(log.users), len(log.sessions)) == (17, 51)
    first = log.action[: log.session_bounds[1]]
    assert (first[1:] != first[:-1]).all()


def test_a_trace_is_read_by_the_models_own_areas():
    model = tasks.train(tasks.read_trials("grapher"), "markov", Sampling(grid=(2, 1)))
    log = tasks.read_with_task_states("grapher", model)
    assert set(log.actions) - {"outside"} == {"r1c1", "r1c2"}
    assert {""} < set(log.states) <= {"", *model.tasks}
    assert any("was trained on" in note for note in log.notes)


def test_new_sessions_are_not_taken_for_training_ones(model):
    sessions = [trial.columns[0] for trial in symbol_trials(1, each=1).trials]
    assert tasks.with_task_states(log_from_sessions(sessions), model).notes == ()
