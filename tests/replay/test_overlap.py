"""Sessions that overlap in time: replayed, followed, branched and explained."""

import csv
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spa_core import (
    InputError,
    Scoring,
    against_leader,
    compare,
    create,
    evaluate,
    explain_event,
    lead_verdict,
    log_from_sessions,
    read_log,
)
from spa_core.logs import Event, Follower, Recorder, log_from_columns
from spa_core.progress import silent
from spa_core.replay.inspector import Inspector
from spa_core.replay.live import FollowingRace, LiveRace, TypedInput, stream_after
from spa_core.replay.past import session_past
from spa_core.replay.snapshot import Mark
from tests.cli import spa_json, spa_tui
from tests.lengths import length
from tests.replay.races import (
    LINE_UP,
    WHOLE,
    OneSession,
    assert_shows_evaluation,
    assert_shows_predictions,
    compiled_setup,
    race_over,
    settled,
)


def overlapping(seed, count, users="u"):
    """Events in time order. Each user has up to four sessions open, each cycling its actions."""
    chance, made, lengths = random.Random(seed), [], Counter()
    open_now = {user: [0, 1, 2, 3] for user in users}
    for second in range(count):
        user, place = chance.choice(users), chance.randrange(4)
        number = open_now[user][place]
        step = lengths[user, number] if chance.random() < 0.8 else chance.randrange(9)
        lengths[user, number] += 1
        action, state = f"a{step % (3 + number % 3)}", f"s{number % 2}"
        made.append(Event(action, state, 1.7e9 + second, session=f"case {number}", user=user))
        if chance.random() < 0.12:
            open_now[user][place] = max(open_now[user]) + 1
    return made


def log_of(events):
    columns = {
        name: [getattr(each, name) for each in events]
        for name in ("user", "session", "state", "time")
    }
    return log_from_columns([each.action for each in events], **columns)


def lines_of(events):
    return "".join(f"{e.user},{e.session},{e.time:.0f},{e.state},{e.action}\n" for e in events)


HEADER = "user,session,time,state,action\n"
EVENTS = overlapping(1, 160)
LOG = log_of(EVENTS)


def teach(events):
    def teaching(predictor):
        for each in events:
            predictor.learn(each.action, state=each.state, time=each.time, session=each.session)

    return teaching


def test_the_screen_shows_the_coming_events_own_session():
    race = race_over(LOG, ["markov:order=1"])
    library, marks = create("markov:order=1"), []
    for position, event in enumerate(EVENTS):
        race.seek(position)
        shown = settled(race)
        own = [at for at in range(position) if EVENTS[at].session == event.session]
        begun, ending = (
            {e.session for e in part} for part in (EVENTS[: position + 1], EVENTS[position:])
        )
        assert (shown.session, shown.open_sessions) == (event.session, len(begun & ending))
        assert shown.recent == [(at, EVENTS[at].action) for at in own]
        assert [mark is Mark.HIT for mark in shown.lanes[0].marks] == marks[-96:]
        assert shown.is_first_event == (position == 0)
        best = library.predict(9, session=event.session)
        tops = [each.action for each in best if each.probability == best[0].probability]
        marks.append(tops == [event.action])
        library.learn(event.action, session=event.session)


def test_a_session_is_traced_back_past_thousands_of_other_events():
    names = ["slow", *["busy"] * 5000, "slow", *["busy"] * 5000, "slow"]
    events = [Event(name, time=float(at), session=name) for at, name in enumerate(names)]
    race = race_over(log_of(events), ["recent"])
    race.seek(len(names) - 1)
    assert session_past(race, 5) == [(0, "slow"), (5001, "slow")]


def test_a_session_that_continues_the_pretraining_shows_it():
    race = race_over(
        log_from_sessions([["c", "d"]]), ["fxl"], pretrain=log_from_sessions([["a", "b"]])
    )
    race.seek(1)
    shown = settled(race)
    assert (shown.recent, len(shown.lanes[0].marks)) == ([(-1, "a"), (-1, "b"), (0, "c")], 1)


def test_the_lists_and_figures_are_the_librarys():
    race = race_over(LOG)
    for position in (90, 17, len(EVENTS)):
        race.seek(position)
        coming = EVENTS[min(position, len(EVENTS) - 1)]
        taught = teach(EVENTS[:position])
        assert_shows_predictions(race, taught, coming.state, session=coming.session)
    assert_shows_evaluation(race, LOG)


def test_a_session_at_a_time_is_shown_and_scored_as_evaluate_does():
    race = race_over(LOG, ["fxl", WHOLE], Scoring(order="sessions"))
    race.seek(LOG.session_bounds[2] + 1)
    shown = settled(race)
    assert (shown.session, shown.open_sessions, len(shown.recent)) == (LOG.sessions[2], 1, 1)
    race.seek(len(LOG))
    assert_shows_evaluation(race, LOG)


def test_a_plug_in_without_sessions_gets_them_whole_and_says_so():
    race = race_over(LOG, ["fxl", WHOLE])
    race.seek(len(LOG))
    assert_shows_evaluation(race, LOG)
    assert [view.whole_sessions for view in settled(race).lanes] == [False, True]
    race = race_over(log_from_sessions([["a", "b"], ["a"]]), [WHOLE])
    assert not settled(race).lanes[0].whole_sessions


def whole_prediction(events, session, more=()):
    """`OneSession`'s best after the sessions begun before `session`, that one, and `more`."""
    predictor, names = OneSession(), list(dict.fromkeys(each.session for each in events))
    for name in names[: names.index(session) + 1]:
        predictor.start_session()
        for each in events:
            if each.session == name and each.action:
                predictor.learn(each.action)
    for action in more:
        predictor.learn(action)
    counts = predictor.predict()
    return {action: count / sum(counts.values()) for action, count in counts.items()}


def before(position):
    """`EVENTS`, with the actions of one session blanked from `position` on."""
    session = EVENTS[min(position, len(EVENTS) - 1)].session
    return [
        each._replace(action="") if at >= position and each.session == session else each
        for at, each in enumerate(EVENTS)
    ], session


@pytest.mark.parametrize("position", [40, 101, 159, 160])
def test_whole_sessions_are_listed_explained_and_branched_in_the_right_session(tmp_path, position):
    race = race_over(LOG, [WHOLE], Scoring(top_k=10))
    race.seek(position)
    expected = whole_prediction(*before(position))
    assert dict(settled(race).lanes[0].predictions) == pytest.approx(expected, abs=0.00501)
    reasons = Inspector().job(race, race.lanes[0])(silent)
    assert dict(e[:2] for e in reasons.explanations[: reasons.listed]) == pytest.approx(expected)

    branch = LiveRace.branching(race, TypedInput(Recorder(tmp_path / "r")))
    branch.add(race.lanes[0].entry)
    branch.type("a1")
    expected = whole_prediction(*before(position), ["a1"])
    for view in settled(branch).lanes:
        assert view.whole_sessions
        assert dict(view.predictions) == pytest.approx(expected, abs=0.00501)


@pytest.mark.parametrize("ask", ["early", "late"])
def test_one_model_for_everyone_gets_whole_sessions_in_the_order_in_which_they_began(ask):
    events = [each._replace(state="") for each in overlapping(2, 90, "uvw")]
    log, scoring = log_of(events), Scoring(protocol="pooled", ask=ask, top_k=10)
    expected, predictor = {}, OneSession()
    for session in dict.fromkeys((each.user, each.session) for each in events):
        predictor.start_session()
        for each in (each for each in events if (each.user, each.session) == session):
            counts = predictor.predict()
            expected[each.time] = {action: n / sum(counts.values()) for action, n in counts.items()}
            predictor.learn(each.action)
    by_user = sorted(events, key=lambda each: log.users.index(each.user))

    race, inspector = race_over(log, [WHOLE], scoring), Inspector()
    for position in (70, 71, 72, 20, 45, 89):
        wanted = expected[by_user[position].time]
        race.seek(position)
        (view,) = settled(race).lanes
        assert view.whole_sessions
        assert dict(view.predictions) == pytest.approx(wanted, abs=0.00501)
        on_screen = inspector.job(race, race.lanes[0])(silent)
        for reasons in (on_screen, explain_event(race.stream, create(WHOLE), position, scoring)):
            listed = reasons.explanations[: reasons.listed]
            assert dict(each[:2] for each in listed) == pytest.approx(wanted)

    (result,) = evaluate(log, [WHOLE], protocol="pooled", ask=ask, keep_traces=True).results
    best = [max(expected[each.time].values(), default=0) for each in by_user]
    assert result.trace.confidence.tolist() == pytest.approx(best)


@pytest.mark.parametrize("position", [0, 50, 51, 120, 160])
def test_what_if_branches_within_the_coming_session(tmp_path, position):
    race, coming = race_over(LOG, LINE_UP[1:]), EVENTS[min(position, len(EVENTS) - 1)]
    race.seek(position)
    past = [each.action for each in settled(race).recent]
    branch = LiveRace.branching(race, TypedInput(Recorder(tmp_path / "r")))
    for action in ("a2", "a0"):
        branch.type(action)
    branch.set_parameter(branch.lanes[-1], "k", 4)
    taught = teach([*EVENTS[:position], coming._replace(action="a2"), coming._replace(action="a0")])
    assert_shows_predictions(branch, taught, coming.state, session=coming.session)
    shown = settled(branch)
    assert [each.action for each in shown.recent] == [*past, "a2", "a0"]
    assert shown.session == coming.session
    branch.new_session()
    assert (settled(branch).session, settled(branch).recent) == ("", [])


def test_what_if_at_the_end_of_one_user_continues_their_last_session(tmp_path):
    events = overlapping(2, 120, "uv")
    race = race_over(log_of(events), LINE_UP[1:])
    race.view_user(0)
    race.seek(len(events))
    own = [each for each in events if each.user == race.users[0]]
    branch = LiveRace.branching(race, TypedInput(Recorder(tmp_path / "r")))
    assert_shows_predictions(branch, teach(own), own[-1].state, session=own[-1].session)


def test_the_screen_and_the_library_explain_alike():
    race, inspector = race_over(LOG, ["fxl", WHOLE], Scoring(top_k=10)), Inspector()
    for lane in race.lanes:
        for position in (70, 71, 72, 73, 140, 3):
            race.seek(position)
            reasons = explain_event(race.stream, lane.run.predictor, position, race.scoring)
            assert inspector.job(race, lane)(silent).as_dict() == reasons.as_dict()
    library, coming = create("fxl"), EVENTS[140]
    teach(EVENTS[:140])(library)
    for each in explain_event(race.stream, create("fxl"), 140).explanations:
        assert each == library.explain(each.action, state=coming.state, session=coming.session)


@settings(max_examples=length(20))
@given(st.integers(0, 999), st.sampled_from(["u", "uvw"]), st.sets(st.integers(0, 90), min_size=1))
def test_events_fed_in_any_chunks_give_the_figures_of_evaluate(seed, users, cuts):
    events, cuts = overlapping(seed, 90, users), sorted(cuts)
    first = log_of(events[: cuts[0]]) if cuts[0] else None
    race = FollowingRace(stream_after(None, first), first, compiled_setup([*LINE_UP, WHOLE]))
    for start, stop in zip(cuts, [*cuts[1:], len(events)], strict=True):
        race.feed(events[start:stop])
        if stop % 2:
            assert settled(race).session == events[stop - 1].session
    assert_shows_evaluation(race, log_of(events))


def test_a_followed_file_gives_the_figures_of_evaluate(tmp_path):
    path, events = tmp_path / "cases.csv", overlapping(3, 400, "uv")
    path.write_text(HEADER + lines_of(events[:57]))
    follower = Follower(path)
    setup = compiled_setup([*LINE_UP, WHOLE])
    race = FollowingRace(stream_after(None, follower.log), follower.log, setup)
    for start in range(57, len(events), 49):
        with path.open("a") as file:
            file.write(lines_of(events[start : start + 49]))
        race.feed(follower.poll())
        settled(race)
    follower.close()
    assert_shows_evaluation(race, read_log(path))


def test_following_whole_sessions_is_refused():
    with pytest.raises(InputError, match="may go on"):
        FollowingRace(stream_after(None), None, compiled_setup(["fxl"], Scoring(order="sessions")))


def test_explain_numbers_events_as_the_events_file_does(tmp_path):
    path, written = tmp_path / "cases.csv", tmp_path / "events.csv"
    path.write_text(HEADER + lines_of(EVENTS))
    assert spa_tui("evaluate", path, "-p", "fxl", "--events", written).returncode == 0
    rows = {int(row["event"]): row for row in csv.DictReader(written.read_text().splitlines())}
    for number in (2, 77, 160):
        shown, event = spa_json("explain", path, "-p", "fxl", "--event", number), EVENTS[number - 1]
        own = [each.action for each in EVENTS[: number - 1] if each.session == event.session]
        assert (shown["session"], shown["actual"]) == (event.session, event.action)
        assert (rows[number]["session"], rows[number]["action"]) == (event.session, event.action)
        assert shown["history"] == own[-8:]
        assert shown["results"][0]["credit"] == pytest.approx(float(rows[number]["hit"]), abs=1e-6)


@pytest.mark.parametrize("ask", ["early", "late"])
def test_no_lead_is_real_against_a_class_that_gets_whole_sessions(ask):
    log = log_from_columns(list("aabbcc" * 100), session=list("xy" * 300), time=range(600))
    line_up = ["fxl", "recent", OneSession]
    fxl, recent, own = results = evaluate(log, line_up, ask=ask).results
    assert compare(fxl, recent).different
    assert compare(own, recent).p_value < 0.05
    assert compare(own, recent).obstacle == "not comparable: only one gets whole sessions"
    assert not compare(own, recent).different
    assert "--order sessions" in lead_verdict(against_leader(results))
    _, recent, own = evaluate(log, line_up, order="sessions").results
    assert compare(own, recent).different
