import pytest

from spa_core import Scoring, find_patterns, read_log
from spa_core.analysis.jumps import session_past
from spa_core.analysis.patterns import examples_of
from spa_core.evaluation.scoring import stream_for
from spa_core.replay.log_in_view import log_in_view
from tests.screens.driving import click_on, press, replay_screen, showing, text, until


async def jumped(pilot, replay):
    await until(pilot, lambda: pilot.app.screen is replay)
    race = replay.viewer.race
    assert replay.viewer.revealed == race.next_action
    return (*session_past(race.stream, race.cursor, 20), race.next_action)


async def test_enter_and_a_click_go_to_examples_of_patterns():
    replay, found = replay_screen(), find_patterns(read_log("editor"))
    async with showing(replay, (80, 24)) as pilot:
        await press(pilot, "P")
        assert text(pilot).startswith(" patterns ") and f" {len(found.rules)} rules " in text(pilot)
        await press(pilot, "down", "enter")
        wanted, cursors = found.rules[1].actions, []
        for _ in range(2):  # the row stays chosen, and the examples move on
            assert (await jumped(pilot, replay))[-len(wanted) :] == wanted
            cursors.append(replay.viewer.race.cursor)
            await press(pilot, "P", *["enter"] * (len(cursors) == 1))
        assert cursors[0] < cursors[1]
        await press(pilot, "+", "+")
        assert "rules of 50% or more" in text(pilot)
        await press(pilot, "right")
        wanted = found.routines[2].actions
        await click_on(pilot, " › ".join(wanted))
        assert (await jumped(pilot, replay))[-len(wanted) :] == wanted


async def test_enter_goes_to_an_action_and_to_a_confusion():
    replay = replay_screen()
    async with showing(replay, (80, 24)) as pilot:
        await press(pilot, "c", "7", "j")
        action = pilot.app.screen.result.actions[1].action
        await press(pilot, "enter")
        assert (await jumped(pilot, replay))[-1] == replay.viewer.searched_action == action
        await press(pilot, "c", "8", "j", "j", "J")
        confusion = pilot.app.screen.result.confusions[1]
        await press(pilot, "enter")
        assert (await jumped(pilot, replay))[-1] == confusion.actual
        race = replay.viewer.race
        said = replay.viewer.focus.run.results.actions[race.cursor, 0]
        assert race.names.action_name(int(said)) == confusion.predicted


async def test_long_names_are_whole(tmp_path):
    names = [f"Window.Documents.Navigate.To.The.Next.{each}" for each in ("One", "Two", "Six")]
    (tmp_path / "log.txt").write_text("\n".join(names * 60))
    async with showing(replay_screen(tmp_path / "log.txt", ["frequent"]), (80, 24)) as pilot:
        for keys in ("c7", "9"):
            await press(pilot, *keys)
            assert all(name in pilot.app.screen.body.plain for name in names)
        await press(pilot, "8")
        assert "…" not in pilot.app.screen.body.plain


async def test_the_report_replaces_a_file_only_when_told_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = tmp_path / "report.html"
    page.write_text("mine")
    async with showing(replay := replay_screen(specs=["fxl"])) as pilot:
        await press(pilot, "H", "enter")
        assert "Press Enter again" in text(pilot) and page.read_text() == "mine"
        await press(pilot, "enter")
        await until(pilot, lambda: pilot.app.screen is replay and page.stat().st_size > 4)
    content = page.read_text("utf-8")
    assert "What is predictable" in content and "spa-tui evaluate editor" in content


@pytest.mark.parametrize("protocol", ["personal", "pooled", "cases", "clicks"])
def test_examples_are_where_the_stream_has_them(protocol):
    log = read_log("team")
    stream = stream_for(log, Scoring(protocol=protocol), None)
    for start, stop in (0, len(stream)), (0, len(stream) * 2 // 3), stream.user_bounds[-2:]:
        view = log_in_view(stream, start, stop, log)
        rule = next(each for each in find_patterns(view.log).rules if not each.at_start)
        positions = view.played(examples_of(rule, view.log))
        assert start <= positions[0] and positions[-1] < stop
        for at in positions[:20].tolist():
            came = stream.names(stream.user_at(at)).action_name(stream.events["action"][at])
            assert (*session_past(stream, at, len(rule.after)), came) == rule.actions


def test_a_stream_without_its_log_has_the_same_patterns():
    log = read_log("team")
    stream = stream_for(log, Scoring(), None)
    view = log_in_view(stream, 0, len(stream), None)
    assert stream.in_log(view.positions).tolist() == list(range(len(log)))
    assert find_patterns(view.log).rules[0][:5] == find_patterns(log).rules[0][:5]
