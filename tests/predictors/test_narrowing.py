"""Probabilities among some of the actions."""

import pickle
import random

import numpy as np
import pytest

from spa_core import Frequent, InputError, Mixer, Offer, Stream
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.event import NOTHING, coming_for
from spa_core.predictors.model import NO_LISTS
from spa_core.predictors.narrowing import Narrowing, narrowed
from spa_core.predictors.structures.candidates import LISTED, OUTCOME
from tests.generated import as_log, sessions

OFFER = Offer("a[1-4]", "a1?")


def taught(actions):
    predictor = Mixer().compile()
    for action in actions:
        predictor.learn(action)
    return predictor


def test_an_offer_matches_whole_actions_by_wildcards_or_regex():
    offer = pickle.loads(pickle.dumps(Offer("Edit.*", r"F\d+", "a(b")))
    actions = ["Edit.Copy", "F12", "a(b", "My Edit.Copy", "F12x"]
    assert offer.holds(actions).tolist() == [True, True, True, False, False]
    for patterns in (), (" ",), (["a"],):
        with pytest.raises(InputError, match="needs patterns"):
            Offer(*patterns)


def test_a_never_used_command_takes_only_a_part_of_the_unassigned_probability():
    chance = random.Random(0)
    predictor = taught(f"c{int(chance.paretovariate(0.5))}" for _ in range(1500))
    assert predictor.predict(among=["c9"]) == [("c9", pytest.approx(1))]
    everything = dict(predictor.predict(1000))
    with_all_of_it = everything["c9"] / (everything["c9"] + 1 - sum(everything.values()))
    (best,) = predictor.predict(among=["c9", "never used"])
    assert with_all_of_it < 0.3 and 0.7 < best.probability < 1


def test_answers_among_random_actions_are_right_as_often_as_they_say():
    chance, predictor, answers = random.Random(1), Mixer().compile(), []
    catalogue = [f"c{number}" for number in range(3000)]
    weights = 1 / np.arange(1, 3001)
    for action in chance.choices(catalogue, weights, k=1500):
        offered = [action, *chance.sample(catalogue, chance.randint(1, 49))]
        answers += [(p, best == action) for best, p in predictor.predict(1, among=offered)]
        predictor.learn(action)
    confidence, accuracy = np.mean(answers, axis=0)
    assert confidence == pytest.approx(accuracy, abs=0.06)  # about 650 answers


def test_offering_all_actions_by_pattern_changes_nothing():
    predictor = taught(action for session in sessions(2, 200) for action, _ in session)
    expected = pytest.approx(dict(predictor.predict(99)))
    assert dict(predictor.predict(99, among=Offer("*"))) == expected


@pytest.mark.parametrize("prefix", ["", "a", "a1"])
def test_a_plug_in_with_mixers_probabilities_is_narrowed_as_mixer_is(prefix):
    predictor = taught(action for each in sessions(3, 600, 150) for action, _ in each)
    chances, learned = dict(predictor.predict(1000)), predictor.learned_actions()
    assert len(chances) < len(learned)

    found = dict(predictor.predict(99, among=OFFER, prefix=prefix))
    assert found == pytest.approx(narrowed(chances, learned, Narrowing(OFFER, prefix)))
    listed = {"a1", "a2", "new", "newer"}
    found = dict(predictor.predict(99, among=listed))
    assert found == pytest.approx(narrowed(chances, learned, Narrowing(listed)))


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_run_ranks_the_offered_actions_as_single_questions_do(kind):
    stream = Stream.of(as_log(sessions(4, 40)))
    events, names = stream.events, stream.names(0)
    in_bulk, singly = kind().new_model(), kind().new_model()
    in_bulk.interpret()
    outcomes, lists = np.zeros(len(events), OUTCOME), np.zeros((len(events), 3), LISTED)
    in_bulk.run_offered(events, names, outcomes, lists, OFFER)
    for index, event in enumerate(events):
        expected = singly.among(coming_for(event), names, Narrowing(OFFER), 99)
        listed = lists[index][lists[index]["action"] != NOTHING]
        assert list(map(names.action_name, listed["action"])) == [e.action for e in expected[:3]]
        assert listed["probability"] == pytest.approx([each.probability for each in expected[:3]])
        own = dict(expected).get(names.action_name(event["action"]), 0)
        assert outcomes["probability"][index] == pytest.approx(own)
        singly.run(events[index : index + 1], names)
    assert outcomes["probability"].any()


def test_an_offer_is_matched_once_with_each_name_and_again_after_renumbering():
    matched = []

    class Watched(Offer):
        def holds(self, actions):
            matched.extend(actions)
            return super().holds(actions)

    predictor, offer = Frequent(), Watched("a*")
    for action in "b1", "a1", "a1", "b2", "a2":
        predictor.learn(action)
        predictor.predict(among=offer)
    assert matched == ["b1", "a1", "b2", "a2"]
    assert [each.action for each in predictor.predict(among=Offer("b*"))] == ["b2", "b1"]
    for predictor in Frequent(), Mixer():
        for action in "b1", "a1", "a1", "b2", "a2":
            predictor.learn(action)
        predictor.predict(among=offer)
        predictor.forget_actions(["b1"])
        predictor.learn("b3")
        assert {each.action for each in predictor.predict(among=offer)} == {"a1", "a2"}


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_model_learns_under_an_offer_all_that_it_learns_without(kind):
    stream = Stream.of(as_log(sessions(4, 12)))
    events, names = stream.events.copy(), stream.names(0)
    events["time"] = np.arange(len(events)) ** 2
    usual, offered = kind().new_model(), kind().new_model()
    offered.interpret()
    usual.run(events, names)
    offered.run_offered(events, names, np.zeros(len(events), OUTCOME), NO_LISTS, OFFER)
    np.testing.assert_equal(offered.save([0], names), usual.save([0], names))
