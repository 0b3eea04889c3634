"""A base is not scored on the events that it was made from, nor ranked against a fresh start."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spa_core import InputError, evaluate, learn_base, load_base, log_from_sessions, read_log, tune
from spa_core.analysis.compare import against_leader, compare, lead_verdict
from spa_core.analysis.experiments import experiment
from spa_core.evaluation.setup import Setup
from spa_core.logs import log_from_columns
from spa_core.logs.fingerprints import fingerprints_of, first_known_event
from spa_core.logs.log import owners
from spa_core.replay.live import FollowingRace
from spa_core.replay.log_race import LogRace
from tests.cli import spa_json, spa_tui

TEAM = read_log("team")
USER = owners(TEAM.user_bounds)
STEP = np.arange(len(TEAM)) - TEAM.user_bounds[USER]
LEARNED = (USER < 4) & (STEP < 500)
REFUSAL = "was made from events that it would be scored on"


def part(chosen, *, timed=True):
    """These events of the sample, with the users renamed and in the opposite order."""
    places = np.flatnonzero(chosen)
    places = places[np.argsort(-USER[places], kind="stable")]
    return log_from_columns(
        [TEAM.actions[code] for code in TEAM.action[places]],
        user=[f"user {each}" for each in USER[places]],
        session=list(map(str, owners(TEAM.session_bounds)[places])),
        time=TEAM.time[places] + 12345.678 if timed else None,
    )


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    path = tmp_path_factory.mktemp("base") / "team.base"
    learn_base(part(LEARNED), min_users=2).save(path)
    return load_base(path)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    "chosen",
    [LEARNED, USER >= 0, USER == 2, USER >= 3, STEP < 100, (USER == 1) & (STEP > 300)],
    ids=["the same", "later export", "one user", "among new users", "openings", "an end"],
)
def test_its_own_events_are_refused(base, chosen, timed):
    with pytest.raises(InputError, match=REFUSAL):
        evaluate(part(chosen, timed=timed), ["mixer"], base=base)


@pytest.mark.parametrize(
    "score",
    [
        lambda setup: evaluate(TEAM, setup.entries),
        lambda setup: tune(TEAM, setup.entries),
        lambda setup: experiment("noise", TEAM, setup.entries),
        lambda setup: LogRace(TEAM, setup),
        lambda setup: FollowingRace.after(None, TEAM, setup),
    ],
)
def test_every_way_of_scoring_refuses_them(base, score):
    with pytest.raises(InputError, match=REFUSAL):
        score(Setup.of(["fxl", base.new_user()]))


@pytest.mark.parametrize(
    "command", ["evaluate", "compare", "breakdown", "explain", "tune", "experiment size"]
)
def test_the_commands_refuse_them_and_name_the_way_on(base, command):
    refusal = " ".join(spa_tui(*command.split(), "team", "--base", base.path).stderr.split())
    assert REFUSAL in refusal
    assert "--protocol new-users" in refusal


def test_leaving_out_most_events_does_not_hide_them(base):
    assert REFUSAL in " ".join(
        spa_tui("evaluate", "team", "--base", base.path, "--ignore", "*e*").stderr.split()
    )


def test_new_users_are_scored_but_no_lead_over_a_fresh_start_is_real(base):
    line_up = ["mixer", "mixer:memory=2", "frequent"]
    results = evaluate(part(USER >= 4), line_up, base=base).results
    mixer, other, frequent = results
    assert compare(frequent, mixer).difference < -0.2
    assert compare(frequent, mixer).verdict.startswith("Mixer has a base and Frequent does")
    assert not compare(mixer, other).obstacle
    table = against_leader(results)
    assert (table[1].different, table[1].obstacle) == (False, "not comparable: only one has a base")
    assert "cannot be ranked against Frequent" in lead_verdict(table)
    assert "threshold" not in lead_verdict(table)


def test_a_released_base_opens_with_advice_and_has_no_real_lead():
    path = Path(__file__).parents[1] / "predictors/version-2/team.base"
    command = "compare", "team", "-p", "mixer", "-p", "frequent", "--base", path
    assert "Make it again" in " ".join(spa_tui(*command).stderr.split())
    assert not spa_json(*command)["comparisons"][0]["different"]


def test_fingerprints_cannot_confirm_a_line(base):
    """Even a reader who knows all other lines finds that many guesses fit as well as the truth."""
    log, shared = part(LEARNED), base.actions

    def with_line(line):
        action = log.action.copy()
        action[5] = len(log.actions)
        return fingerprints_of(replace(log, action=action, actions=[*log.actions, line]), shared)

    assert np.array_equal(with_line("login hunter2"), with_line("anything else"))
    guesses = [with_line(line).tobytes() for line in shared]
    assert min(map(guesses.count, guesses)) >= len(shared) // 4 > 1


@pytest.mark.parametrize("size", [1, 2, 15, 16, 17, 600])
def test_a_log_too_plain_for_windows_is_known_as_a_whole(size):
    log, longer = (log_from_sessions([["a"] * each]) for each in (size, size + 1))
    fingerprints = fingerprints_of(log, ["a"])
    assert first_known_event(log, ["a"], fingerprints) == 0
    assert first_known_event(longer, ["a"], fingerprints) is None


def test_a_tutorial_that_a_new_user_also_did_passes():
    random, shared = np.random.default_rng(0), [f"a{number}" for number in range(60)]
    tutorial = random.choice(shared, 30).tolist()
    old, new = (log_from_sessions([tutorial, random.choice(shared, 900).tolist()]) for _ in "ab")
    assert first_known_event(new, shared, fingerprints_of(old, shared)) is None
