import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spa_core import InputError, Scoring, generate, log_from_sessions
from spa_core.analysis import curves
from spa_core.evaluation.setup import Entry
from spa_core.progress import silent
from spa_core.replay import checkpoints, results
from spa_core.replay.finding import next_miss, next_occurrence
from spa_core.replay.inspector import Inspector
from spa_core.replay.playback import FLAT_OUT, RacePlayback
from spa_core.replay.snapshot import Mark
from tests.generated import as_log, sessions
from tests.replay.races import (
    assert_shows_evaluation,
    assert_shows_predictions,
    race_over,
    settled,
    teach,
)

USERS = [sessions(seed, events=150 * seed, states=2) for seed in (1, 2, 3)]
LOG = as_log(*USERS)

CHANGES = st.one_of(
    st.tuples(st.just("threshold"), st.sampled_from([0, 0.25, 0.5, 0.3333, 1])),
    st.tuples(st.just("top_k"), st.integers(1, 10)),
    st.tuples(st.just("warmup"), st.sampled_from([0, 0.2, 0.9])),
    st.tuples(st.just("average"), st.sampled_from(["macro", "micro"])),
    st.tuples(st.just("k"), st.integers(2, 6)),
    st.tuples(st.just("own"), st.sampled_from([None, 0.4, 0.125])),
    st.tuples(st.just("seek"), st.integers(0, len(LOG))),
)


@settings(max_examples=15)
@given(st.lists(CHANGES, max_size=8))
def test_after_any_tuning_the_end_equals_evaluate(changes):
    race = race_over(LOG, ["ipam", "fxl"])
    for name, value in changes:
        if name == "k":
            race.set_parameter(race.lanes[1], name, value)
        elif name == "own":
            race.set_own_threshold(race.lanes[0], value)
        elif name == "seek":
            race.seek(value)
        else:
            race.set_scoring(name, value)
    race.seek(len(LOG))
    assert_shows_evaluation(race, LOG)


def test_a_long_log_is_scored_from_its_tallies():
    log = generate(length=70_000, users=2, noise=0.2, seed=1)
    race = race_over(log, ["fxl", "markov"], Scoring(warmup=0.2))
    race.seek(len(log))
    for name, value in [("threshold", 0.6), ("top_k", 5), ("threshold", 0.617)]:
        race.set_scoring(name, value)
        assert_shows_evaluation(race, log)


def test_one_user_alone_is_scored_as_a_log_of_their_own():
    race = race_over(LOG)
    race.view_user(1)
    race.seek(len(LOG))
    assert_shows_evaluation(race, as_log(USERS[1]))
    assert all(view.predictions is None for view in settled(race).lanes)


def test_pretraining_is_learned_but_not_scored():
    pretrain = as_log(sessions(9, states=2))
    race = race_over(LOG, pretrain=pretrain)
    race.seek(len(LOG))
    assert_shows_evaluation(race, LOG, pretrain=pretrain)


def test_the_lists_are_the_librarys_wherever_the_cursor_goes():
    race, user = race_over(LOG), USERS[1]
    for whole, part in [(2, 3), (1, 0), (0, 1)]:
        learned = [*user[:whole], user[whole][:part]]
        race.seek(LOG.user_bounds[1] + sum(map(len, learned)))
        assert_shows_predictions(race, teach(learned), state=user[whole][part][1])


def test_raising_k_past_the_stored_lists_keeps_the_figures(monkeypatch):
    monkeypatch.setattr(results, "_LIST_BUDGET", 1)
    race = race_over(as_log(USERS[0]), ["markov:order=1"])
    race.seek(len(race.stream))
    assert len(settled(race).lanes[0].predictions) == race.lanes[0].run.results.depth == 3
    race.set_scoring("top_k", 7)
    assert race.scored(race.lanes[0]) is not None
    assert race.scheduler.wait_for(lambda: race.scheduler.is_idle, 60)
    assert_shows_predictions(race, teach(USERS[0]))


def test_an_alphabet_beyond_sixteen_bits():
    actions = [f"a{number}" for number in range(70_000)]
    log = log_from_sessions([[*actions, actions[5], actions[-1]]])
    race = race_over(log, ["frequent", "recent"])
    race.seek(len(log))
    assert_shows_evaluation(race, log)
    assert settled(race).lanes[1].predictions[0].action == "a69999"


def test_marks_tell_hits_ties_misses_and_abstentions_apart():
    race = race_over(log_from_sessions([list("ababacab")]), ["fxl:k=2"])
    race.seek(8)
    none, hit, miss = Mark.ABSTAINED, Mark.HIT, Mark.MISSED
    assert settled(race).lanes[0].marks == [none, none, none, hit, hit, miss, none, hit]
    race = race_over(log_from_sessions([list("abacab")]), ["fxl:k=2"])
    race.seek(6)
    assert settled(race).lanes[0].marks[-1] == Mark.TIED


def test_the_figure_before_a_change_is_kept_and_going_back_is_free():
    race = race_over(LOG, ["fxl:k=2"])
    race.seek(len(LOG))
    lane, first = race.lanes[0], race.lanes[0].run
    was = settled(race).lanes[0].scored.metrics
    race.set_parameter(lane, "k", 5)
    settled(race)
    race.set_parameter(lane, "k", 6)
    assert settled(race).lanes[0].scored.metrics != was
    assert (race.before[lane].setting, race.scored_before(lane).metrics) == ("k=2", was)
    race.set_parameter(lane, "k", 2)
    assert lane.run is first
    assert race.before[lane].setting == "k=6"


def test_lanes_keep_their_colours_and_the_last_stays():
    race = race_over(LOG, ["fxl", "ipam"])
    first, second = race.lanes
    race.remove(first)
    assert (second.colour, race.add(Entry.of("markov")).colour) == (1, 0)
    race.remove(second)
    with pytest.raises(InputError, match="needs one"):
        race.remove(race.lanes[0])


@pytest.mark.parametrize("directly", [1 << 17, 0])
@pytest.mark.parametrize("average", ["macro", "micro"])
def test_the_chart_ends_on_the_leaderboards_figure(monkeypatch, average, directly):
    monkeypatch.setattr(curves, "_READ_DIRECTLY", directly)
    race = race_over(LOG, ["fxl"], Scoring(warmup=0.2, threshold=0.4, average=average))
    race.seek(len(LOG) - 100)
    scored = settled(race).lanes[0].scored
    x, y = curves.running_headline(scored, 50, None)
    assert (x[-1], y[-1]) == (race.cursor, pytest.approx(scored.metrics.hit_rate))


def test_the_charts_window_is_the_latest_events():
    race = race_over(as_log(USERS[2]), ["fxl"])
    race.seek(400)
    scored = settled(race).lanes[0].scored
    _, y = curves.running_headline(scored, 1000, 100)
    assert y[-1] == pytest.approx(scored.trace[300:400].credit().mean())


def test_playback_keeps_time_and_stops_at_the_end():
    race = race_over(LOG, ["fxl"])
    race.resume()
    assert race.scheduler.wait_for(lambda: race.computed == len(LOG), 60)
    playback = RacePlayback(race)
    playback.playing, playback.speed = True, 8
    for _ in range(32):
        playback.advance(1 / 16)
    assert race.cursor == 16
    playback.speed = FLAT_OUT
    playback.advance(0.01)
    assert (race.cursor, playback.playing) == (len(LOG), False)


def test_jumps_stop_just_before_their_event():
    race = race_over(log_from_sessions([list("ababababxabab")]), ["markov", "frequent"])
    race.seek(5)
    assert race.scheduler.wait_for(lambda: race.computed == 13, 60)
    assert next_miss(race, race.lanes[0], 1) == 8
    assert next_occurrence(race, "a", -1) == 4
    with pytest.raises(InputError, match="no earlier x"):
        next_occurrence(race, "x", -1)


def test_explanations_match_the_lists_from_checkpoints_too(monkeypatch):
    monkeypatch.setattr(checkpoints, "_SECONDS_APART", 0)
    monkeypatch.setattr(checkpoints, "_QUICK_EVENT", 0)
    monkeypatch.setattr(checkpoints, "_BYTES_PER_SECOND_SAVED", np.inf)
    race, inspector = race_over(LOG), Inspector()
    for position in (800, 801, 700, 160, len(LOG)):
        race.seek(position)
        for view in settled(race).lanes:
            found = inspector.job(race, view.lane)(silent)
            listed = found.explanations[: len(view.predictions)]
            for shown, explained in zip(view.predictions, listed, strict=True):
                assert explained.action == shown.action
                assert explained.probability == pytest.approx(shown.probability, abs=0.00501)
                terms = sum(term.share for term in explained.evidence)
                assert terms == pytest.approx(explained.probability)
