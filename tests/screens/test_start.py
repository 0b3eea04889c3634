from tests.screens.driving import click_on, launch, press, showing, text, until
from tui.screens.start import StartScreen
from tui.screens.tasks.record import RecordScreen


async def test_a_sample_opens_and_escape_comes_back():
    async with showing(StartScreen(launch()), (80, 24)) as pilot:
        await press(pilot, "down", "enter")
        await until(pilot, lambda: "replay  shell.txt" in text(pilot))
        await press(pilot, "escape")
        assert "Replay a synthetic sample" in text(pilot)


async def test_a_file_is_found_by_completion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "mine.txt").write_text("a\nb\n")
    (tmp_path / "empty.txt").touch()
    async with showing(StartScreen(launch())) as pilot:
        await press(pilot, "o", *"absent", "enter")
        assert "absent" in text(pilot).split("absent", 1)[1]
        await press(pilot, "ctrl+u", "e", "enter")
        await until(pilot, lambda: "empty.txt" in text(pilot) and "Your own" in text(pilot))
        await press(pilot, "o", "l", "tab", "enter")
        await until(pilot, lambda: "replay  mine.txt" in text(pilot))


async def test_the_shell_history_is_offered_without_its_arguments(tmp_path, monkeypatch):
    (tmp_path / ".bash_history").write_text("TOKEN=hunter2 deploy --key hunter2\nls\n" * 9)
    monkeypatch.setenv("HISTFILE", str(tmp_path / ".bash_history"))
    async with showing(StartScreen(launch())) as pilot:
        await click_on(pilot, "bash history")
        await until(pilot, lambda: "replay  .bash_history" in text(pilot))
        await press(pilot, "end")
        assert "deploy › ls" in text(pilot)
        assert "hunter2" not in text(pilot)


async def test_a_generated_log_is_replayed():
    async with showing(StartScreen(launch())) as pilot:
        await click_on(pilot, "generate…")
        await press(pilot, *"length=0", "enter")
        assert "length must be" in text(pilot)
        await press(pilot, "ctrl+u", *"length=321 repeat-length=3", "enter")
        await until(pilot, lambda: "0 / 321" in text(pilot))


async def test_both_ways_into_task_recognition_are_offered():
    async with showing(StartScreen(launch()), (80, 24)) as pilot:
        await click_on(pilot, "recognise tasks…")
        assert "watch trials" in text(pilot)
        await press(pilot, "down", "enter")
        await until(pilot, lambda: isinstance(pilot.app.screen, RecordScreen))
