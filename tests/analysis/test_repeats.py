from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spa_core import generate, repetitive_sequences
from tests.generated import as_log, sessions


def by_definition(user):
    counts = Counter(
        tuple(action for action, _ in session[start:stop])
        for session in user
        for stop in range(len(session) + 1)
        for start in range(stop)
    )
    often = {each for each, count in counts.items() if count >= 5}
    maximal = often - {each[1:] for each in often} - {each[:-1] for each in often}
    return {each: counts[each] for each in maximal}


def assert_matches(users):
    found = repetitive_sequences(as_log(*users), most=10_000)
    expected = [
        (f"u{number}", len(each), count, list(each[:12]))
        for number, user in enumerate(users)
        for each, count in by_definition(user).items()
    ]
    assert found.by_length == Counter(each[1] for each in expected)
    assert sorted(found.commonest) == sorted(each for each in expected if each[1] > 1)


session = st.lists(st.tuples(st.sampled_from("aaabbc"), st.just("")), min_size=1, max_size=60)


@settings(max_examples=150)
@given(st.lists(st.lists(session, min_size=1, max_size=6), min_size=1, max_size=3))
def test_any_short_log(users):
    assert_matches(users)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_habits(noise):
    assert_matches([sessions(seed, events=600, noise=noise) for seed in range(3)])


def test_one_action_over_and_over():
    assert repetitive_sequences(generate(length=100_000, alphabet=1)).by_length == {99_996: 1}
