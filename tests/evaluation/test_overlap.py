"""Scored events are found in a pretraining log, and shared routines are not taken for them."""

import random

import numpy as np
import pytest

from spa_core import InputError, evaluate, log_from_sessions, read_log
from spa_core.analysis.synthetic import generate
from spa_core.logs import log_from_columns
from spa_core.logs.overlap import check_apart
from tests.cli import spa_json, spa_tui


def noise(count, seed=0, alphabet=60):
    chance = random.Random(seed)
    return [f"a{chance.randrange(alphabet)}" for _ in range(count)]


def moments(count, seed=0):
    return 1.7e9 + np.random.default_rng(seed).uniform(1, 5000, count).cumsum()


def assert_refused(log, pretrain):
    with pytest.raises(InputError, match="holds events that"):
        check_apart(log, pretrain)


def test_the_end_of_a_log_is_refused_and_located():
    actions = noise(5000)
    whole = log_from_columns(actions, user=["ann"] * 3000 + ["bob"] * 2000, name="all")
    recent = log_from_columns(actions[-1000:], name="recent")
    place = "event 1 in recent are there from event 1,001 of user 'bob' in all"
    with pytest.raises(InputError, match=place):
        evaluate(recent, ["fxl"], pretrain=whole)


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize(("alphabet", "shared"), [(2, 300), (60, 50), (5000, 50)])
def test_a_stretch_in_the_middle_of_both_is_refused(alphabet, shared, copies):
    actions, others = noise(3000, 1, alphabet), noise(3000, 2, alphabet)
    log = log_from_columns(actions)
    check_apart(log, log_from_columns(others))
    mixed = others[:700] + actions[1234 : 1234 + shared] + others[700:]
    assert_refused(log, log_from_columns(mixed * copies))


def tutorial(steps):
    return [f"tutorial {step}" for step in range(steps)]


@pytest.mark.parametrize("alphabet", [5, 60, 5000])
@pytest.mark.parametrize("places", [(0, 0), (0, 400), (700, 400), (1000, 1000)])
def test_two_users_who_share_only_a_tutorial_pass(alphabet, places):
    users = [noise(1000, seed, alphabet) for seed in (1, 2)]
    parts = [[own[:at], tutorial(30), own[at:]] for own, at in zip(users, places, strict=True)]
    check_apart(*(log_from_sessions(list(filter(None, sessions))) for sessions in parts))
    check_apart(*(log_from_columns([*one, *two, *three]) for one, two, three in parts))


def test_periods_that_overlap_by_as_few_events_are_refused():
    actions = noise(2000, alphabet=5000)
    assert_refused(log_from_columns(actions[1000:]), log_from_columns(actions[:1030]))


def test_the_refusal_of_a_long_routine_names_a_way_on(tmp_path):
    ann, bob = paths = tmp_path / "ann.txt", tmp_path / "bob.txt"
    for seed, path in enumerate(paths):
        path.write_text("\n".join(tutorial(80) + noise(500, seed)))
    command = "evaluate", ann, "--pretrain", bob, "-p", "fxl"
    refusal = " ".join(spa_tui(*command).stderr.split())
    assert "--ignore PATTERN; it begins with 'tutorial 0'" in refusal
    assert spa_json(*command, "--ignore", "tutorial *")["events"] == 500


@pytest.mark.parametrize("lost", [None, "scored", "pretrain"])
def test_short_sessions_in_another_order_are_refused(lost):
    sessions = [noise(6, seed) for seed in range(600)]
    scored, learned = sessions[:300], sessions[250:]
    random.Random(0).shuffle(learned)
    parts = {"scored": scored, "pretrain": learned}
    if lost:
        parts[lost] = [[action for session in parts[lost] for action in session]]
    assert_refused(*map(log_from_sessions, parts.values()))


def test_times_tell_copies_from_equal_routines_even_where_sessions_are_lost():
    actions, times = ["open", "open", "save", "save"] * 200, moments(800)
    cases = [str(number // 4 * 2 + number % 2) for number in range(800)]  # two at a time
    log = log_from_columns(actions[400:], session=cases[400:], time=times[400:])
    check_apart(log, log_from_columns(actions[:400], session=cases[:400], time=times[:400]))
    assert_refused(log, log_from_columns(actions[:424], time=times[:424].astype(int)))


@pytest.mark.parametrize("shift", [np.nan, 3600, 1e7])
def test_lost_or_shifted_times_hide_nothing(shift):
    actions, times = noise(2000), moments(2000)
    log = log_from_columns(actions[1500:], time=times[1500:])
    assert_refused(log, log_from_columns(actions[:1800], time=times[:1800] + shift))


def test_a_script_that_was_run_again_later_passes():
    script, times = noise(60, 9), moments(2120)
    earlier = log_from_columns(noise(1000, 1) + script, time=times[:1060])
    check_apart(log_from_columns(noise(1000, 2) + script, time=times[1060:]), earlier)


@pytest.mark.parametrize("clock", [np.arange(3000), moments(3000) // 86400 * 86400])
def test_a_regular_or_coarse_clock_is_no_evidence(clock):
    check_apart(*(log_from_columns(noise(3000, seed, 3), time=clock) for seed in (1, 2)))


@pytest.mark.parametrize("make", [*["editor", "shell", "habits"], {}, {"repeat_length": 100}])
def test_an_earlier_period_passes(make):
    log = read_log(make) if isinstance(make, str) else generate(**make)
    actions, half = [log.actions[code] for code in log.action], len(log) // 2 + 1
    check_apart(log_from_columns(actions[half:]), log_from_columns(actions[:half]))


@pytest.mark.parametrize("size", range(1, 10))
def test_tiny_logs_are_refused_only_if_they_are_the_same(size):
    log = log_from_columns(["a"] * size)
    assert_refused(log, log)
    check_apart(log, log_from_columns(["a"] * size + ["b"]))
    check_apart(log, log_from_columns(["b"]))
