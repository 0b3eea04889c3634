"""What the last action changed in a model, as the why screen is told it."""

import pytest

from spa_core import Scoring, log_from_sessions, read_log
from spa_core.predictors.built_in import BUILT_IN
from spa_core.progress import silent
from spa_core.replay.inspector import Inspector
from tests.generated import as_log, interleaved, overlapping_log, sessions
from tests.replay.races import WHOLE, race_over


def inside_at_end(spec, actions):
    race = race_over(log_from_sessions([list(actions)]), [spec])
    race.seek(len(actions))
    return Inspector().job(race, race.lanes[0])(silent).inside


def changes(row):
    return {each.action: (each.before, each.value) for each in row.followers}


def test_ipams_last_row_fades_and_grows():
    inside = inside_at_end("ipam:alpha=0.5", "abac")
    assert (inside.last_action, inside.changed.title) == ("c", "the row after a")
    assert changes(inside.changed.rows[0]) == {"c": (0, 0.5), "b": (0.5, 0.25)}
    assert all(each.is_inherited for each in inside.parts[0].rows[0].followers)


def test_every_order_of_fxl_counts_the_last_action():
    inside = inside_at_end("fxl:k=3", "abcxbc")
    assert [(row.context, changes(row)) for row in inside.changed.rows] == [
        (("x", "b"), {"c": (0, 1)}),
        (("b",), {"c": (1, 2)}),
    ]
    assert inside.figures[0].value - inside.figures[0].before == 1  # only "x b c" is new


def test_after_last_compares_no_two_different_rows():
    assert inside_at_end("after-last", "abcab").changed is None


def test_a_match_is_read_back_to_where_it_really_differs():
    (match,) = inside_at_end("onisi", "xabcdyabc").parts[0].matches
    assert match.lead == [("x", False), ("a", True), ("b", True), ("c", True)]


def test_a_premise_is_marked_only_when_it_has_just_grown():
    def marks(actions):
        rows = inside_at_end("jacobs-blockeel:depth=2", actions).parts[0].rows
        return [("".join(row.context), row.is_changed) for row in rows]

    assert marks("abab") == [("ab", True), ("b", False)]
    assert marks("ababab") == [("ab", False), ("b", False)]


def test_a_match_is_marked_if_the_last_action_lengthened_it():
    matches = inside_at_end("onisi", "abcxbdab").parts[0].matches
    assert [(m.followers, m.is_changed) for m in matches] == [(["c"], True), (["d"], False)]


def test_bars_that_changed_are_not_shown_twice():
    inside = inside_at_end("frequent", "aab")
    assert inside.changed is None
    assert changes(inside.parts[0].rows[0]) == {"a": (2, 2), "b": (0, 1)}


@pytest.mark.parametrize("kind", BUILT_IN)
def test_stepping_shows_what_jumping_does_though_sessions_overlap(kind):
    race = race_over(overlapping_log(interleaved(sessions(5, 150, 6, states=2))), [kind.name])
    stepping, lane = Inspector(), race.lanes[0]
    for position in range(100, 112):
        race.seek(position)
        stepped = stepping.job(race, lane)(silent)
        assert stepped == Inspector().job(race, lane)(silent) == stepping.job(race, lane)(silent)
        assert stepped.inside.last_action == race.names.action_name(
            race.stream.events["action"][position - 1]
        )


@pytest.mark.parametrize("protocol", ["pooled", "new-users", "cases"])
def test_only_the_last_action_counts_as_its_change_under_any_protocol(protocol):
    log = as_log(*(sessions(seed, 120, 4) for seed in range(5)))
    race = race_over(log, ["frequent", WHOLE], Scoring(protocol=protocol))
    race.seek(int(race.stream.user_bounds[2]) + 9)
    own, plug_in = (Inspector().job(race, lane)(silent).inside for lane in race.lanes)
    grown = {a: now - was for a, (was, now) in changes(own.parts[0].rows[0]).items() if was}
    wanted = {} if protocol == "cases" else {own.last_action: 1}
    assert {action: gain for action, gain in grown.items() if gain} == wanted
    assert plug_in.last_action is None and "OneSession.predict" in plug_in.parts[0].title


def test_another_sessions_action_is_said_to_be_so_and_marks_no_match():
    events = [(action, "", session) for action, session in zip("abaac", "11232", strict=True)]
    race = race_over(overlapping_log(events), ["onisi"], Scoring(ask="late"))
    marks = []
    for position in 1, 4:
        race.seek(position)
        inside = Inspector().job(race, race.lanes[0])(silent).inside
        marks.append((inside.is_of_this_session, [m.is_changed for m in inside.parts[0].matches]))
    assert marks == [(True, []), (False, [False])]


def test_what_others_taught_a_shared_model_since_is_not_the_last_actions_change():
    scoring = Scoring(protocol="pooled", ask="late")
    race = race_over(read_log("team"), ["frequent", "fxl:k=2"], scoring)
    inspectors = Inspector(), Inspector()
    for step in range(1, 9):
        race.seek(int(race.stream.user_bounds[1]) + step)
        frequent, fxl = (
            inspector.job(race, lane)(silent).inside
            for inspector, lane in zip(inspectors, race.lanes, strict=True)
        )
        row = (frequent.changed or frequent.parts[0]).rows[0]
        assert sum(now - was for was, now in changes(row).values() if was is not None) == 1
        assert fxl.figures[0].value - fxl.figures[0].before <= 2
