import re

from textual import events

from spa_core import evaluate, read_log, tasks
from spa_core.logs import Recorder
from spa_core.progress import silent
from tests.cli import spa_tui
from tests.screens.driving import (
    SMALL_LINE_UP,
    current,
    launch,
    press,
    replay_screen,
    showing,
    text,
    verdict,
)
from tui.log_options import LogOptions
from tui.screens.race.export import python_lines


def recorded(path):
    log = read_log(path)
    actions = [log.actions[code] for code in log.action]
    return [actions[a:b] for a, b in zip(log.session_bounds, log.session_bounds[1:], strict=False)]


def live_screen(path, source=None, **options):
    return launch(recorder=Recorder(path), **options).live(source, silent)()


async def test_typing_completing_undoing_and_a_new_session(tmp_path):
    screen = live_screen(tmp_path / "r.jsonl")
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, *"open", "enter", *"quit?", "enter", "o", "tab", "enter")
        assert screen.viewer.focused.predictions[0].action == "quit?"
        await press(pilot, "tab", "enter", "x", "enter", "ctrl+z", "ctrl+n", "z", "enter")
        assert recorded(tmp_path / "r.jsonl") == [["open", "quit?", "open", "quit?"], ["z"]]
        await press(pilot, "escape", "q")
        assert not pilot.app.is_running or pilot.app._exit


async def test_it_suggests_a_routine_and_shows_the_rate_over_the_last_ten(tmp_path):
    screen = live_screen(tmp_path / "r.jsonl")
    async with showing(screen) as pilot:
        assert "open › edit › test › save" in " ".join(text(pilot).split())
        assert "abstains" not in text(pilot)
        await press(pilot, "a", "enter")
        assert "Try open, edit, test, save" in text(pilot)
        pilot.app.post_message(events.Paste("b\nc\n" + "a\nb\nc\n" * 5))
        await current(pilot)
        await current(pilot)
        assert re.search(r"FxL +77\.8% .* 100% *$", screen.dashboard.leaderboard.plain, re.M)
        assert "last 10: 100%" in screen.dashboard.panels.plain
        assert "Try open" not in text(pilot)
        await press(pilot, "b", "enter")
        assert screen.viewer.focused.latest_rate == 0.9


async def test_keys_that_arrive_in_one_burst_keep_their_order(tmp_path):
    async with showing(live_screen(tmp_path / "r.jsonl")) as pilot:
        for key in [
            "a",
            "enter",
            "b",
            "x",
            "backspace",
            "enter",
            "c",
            "enter",
            "ctrl+z",
            "d",
            "enter",
        ]:
            pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))
        pilot.app.post_message(events.Paste("e\nf\nhalf"))
        await current(pilot)
        await current(pilot)
        assert recorded(tmp_path / "r.jsonl") == [list("abdef")]
        assert "› half" in " ".join(text(pilot).split())


async def test_each_keystroke_as_an_action(tmp_path):
    async with showing(live_screen(tmp_path / "r.jsonl")) as pilot:
        await press(pilot, "ctrl+k", "q", "space", "?", "enter", "tab", "left", "x", "ctrl+z")
    assert recorded(tmp_path / "r.jsonl") == [["q", "space", "?", "enter", "tab", "left"]]


async def test_a_log_is_learned_first_and_only_the_typing_is_recorded(tmp_path):
    screen = live_screen(tmp_path / "r.jsonl", "editor")
    async with showing(screen) as pilot:
        assert screen.viewer.focused.predictions
        await press(pilot, "tab", "enter", "tab", "enter", "tab", "enter")
        log = read_log(tmp_path / "r.jsonl")
        replayed = evaluate(log, SMALL_LINE_UP, pretrain=read_log("editor")).results
        assert len(log) == 3
        shown = [view.scored.metrics.hit_rate for view in screen.viewer.snapshot.lanes]
        assert shown == [result.metrics.hit_rate for result in replayed]


async def test_typing_goes_on_from_a_history_without_sessions(tmp_path):
    (tmp_path / "history.txt").write_text("once\n" + "edit\nmake\n" * 9 + "edit\n")
    for typed in ["make", "edit"]:  # one sitting each
        screen = live_screen(tmp_path / "r.jsonl", str(tmp_path / "history.txt"))
        async with showing(screen) as pilot:
            assert screen.viewer.focused.predictions[0].action == typed
            await press(pilot, *typed, "enter")
        screen.race.typed_input.recorder.close()
    assert recorded(tmp_path / "r.jsonl") == [["make", "edit"]]


async def test_a_recording_is_continued(tmp_path):
    for keys in ["ab", "ac"]:
        screen = live_screen(tmp_path / "r.jsonl")
        async with showing(screen) as pilot:
            await press(pilot, keys[0], "enter", keys[1], "enter")
        screen.race.typed_input.recorder.close()
    assert recorded(tmp_path / "r.jsonl") == [["a", "b"], ["a", "c"]]
    assert screen.viewer.focused.scored.metrics.hit_rate == 1 / 4


async def test_what_if_and_back():
    screen = replay_screen()
    async with showing(screen) as pilot:
        await press(pilot, "pagedown")
        await verdict(pilot)  # until then, the screen changes by itself
        before = text(pilot)
        await press(pilot, "i", *"dream", "enter")
        assert "dream ›  ?" in text(pilot)
        await press(pilot, "escape")
        assert text(pilot) == before


async def test_the_recognised_task_is_shown_and_becomes_the_state(tmp_path):
    rows = [
        f"{n},{task},{task}-{step}"
        for n in range(8)
        for task in [["draw", "write"][n % 2]]
        for step in "abab"
    ]
    (tmp_path / "trials.csv").write_text("\n".join(["session,task,action", *rows]))
    tasks.train(tasks.read_trials(tmp_path / "trials.csv"), "markov").save(tmp_path / "model")
    options = LogOptions(task_model=str(tmp_path / "model"))

    async with showing(replay_screen(tmp_path / "trials.csv", options=options)) as pilot:
        await press(pilot, "right", "right")
        assert "?  in draw" in text(pilot)
    async with showing(live_screen(tmp_path / "r.jsonl", options=options)) as pilot:
        await press(pilot, *"write-a", "enter", *"write-b", "enter")
        assert "?  in write" in text(pilot)
    log = read_log(tmp_path / "r.jsonl")
    assert [log.states[code] for code in log.state] == ["", "write"]

    for command in ["convert -o", "train -p fxl -o", "evaluate --events"]:
        arguments = [tmp_path / "model", tmp_path / "trials.csv", *options.arguments()]
        assert "is an input" in spa_tui(*command.split(), *arguments).stderr


async def test_closing_a_dialog_does_not_start_typing_and_the_bar_offers_what_works(tmp_path):
    screen = live_screen(tmp_path / "r.jsonl")
    async with showing(screen) as pilot:
        assert "t tune" not in text(pilot)
        assert "f1 help" in text(pilot)
        await press(pilot, "a", "enter", "escape", "?", "escape", "k")
        assert (screen.entry.value, screen.race.scoring.top_k) == ("", 4)


async def test_the_exported_python_predicts_what_the_screen_does(tmp_path):
    screen = live_screen(tmp_path / "r.jsonl", "shell", options=LogOptions(words=1, no_state=True))
    async with showing(screen):
        *setting_up, _, predicting = python_lines(screen.viewer)
        names = {}
        exec("\n".join(setting_up), names)
        shown = [each.action for each in screen.viewer.focused.predictions]
        assert [each.action for each in eval(predicting, names)] == shown != []
