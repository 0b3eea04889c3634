import json
import threading

import pytest
from typer.testing import CliRunner

from spa_core.analysis import experiments
from spa_core.analysis.synthetic import GenerateOptions
from spa_core.predictors.registry import PUBLISHED
from spa_core.progress import silent
from tests.lengths import SEEDS
from tests.screens.driving import click_on, current, launch, press, showing, text, until
from tests.screens.test_stress import stress
from tui.cli.commands import app
from tui.screens.experiments import NAMES, ExperimentsScreen
from tui.screens.start import StartScreen


@pytest.fixture(autouse=True)
def with_small_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(experiments, "_SYNTHETIC", GenerateOptions(length=300, users=4))
    monkeypatch.setattr(experiments, "_SHORT_LOGS", GenerateOptions(length=200, users=3))


def screen_on(source, name="applicability"):
    return launch(PUBLISHED).experiments(source, silent, name)()


def words(pilot):
    return " ".join(text(pilot).split())


def is_on(pilot, subject):
    return f"On {subject}" in text(pilot) and getattr(pilot.app.screen, "is_complete", False)


async def test_it_opens_from_the_start_screen_and_one_escape_leaves_it_after_any_log():
    async with showing(StartScreen(launch(PUBLISHED)), (80, 24)) as pilot:
        await click_on(pilot, "five experiments")
        await until(pilot, lambda: is_on(pilot, "a synthetic log"))
        assert "Hartmann and Schreiber" in text(pilot)
        await press(pilot, "2", "o", *"team", "enter")
        await until(pilot, lambda: is_on(pilot, "team.csv"))
        assert "amount of history" in text(pilot)
        await press(pilot, "o", "enter")
        await until(pilot, lambda: is_on(pilot, "a synthetic log"))
        await press(pilot, "escape")
        assert "From the two papers" in text(pilot)


@pytest.mark.parametrize("name", ["applicability", "size"])
async def test_its_figures_and_judgments_are_those_of_the_command(name):
    printed = CliRunner().invoke(app, ["experiment", name, "team", "-p", "published", "--json"])
    expected = json.loads(printed.stdout)
    async with showing(screen_on("team", name), (80, 24)) as pilot:
        assert json.loads(json.dumps(pilot.app.screen.experiment(name).as_dict())) == expected
        for each in expected["claims"]:
            assert each["claim"] in words(pilot) and each["reason"] in words(pilot)
        if name != "applicability":
            await press(pilot, "left")
            for line in expected["charts"][1]["series"]:
                assert f"{line['label']} {line['points'][-2]['hit_rate']:.1%}" in words(pilot)
            await press(pilot, "c")
            assert "↑ accuracy at 90% applicability" in text(pilot)


@pytest.mark.parametrize("leaving", ["1", "escape"])
async def test_points_show_before_the_end_and_leaving_stops_the_work(leaving, monkeypatch):
    with_noise, go_on, levels, threads = experiments.with_noise, threading.Event(), [], []

    def held_up(log, noise, seed):
        levels.append(noise)
        threads.append(threading.current_thread())
        assert noise < 0.1 or go_on.wait(60)
        return with_noise(log, noise, seed)

    monkeypatch.setattr(experiments, "with_noise", held_up)
    async with showing(StartScreen(launch())) as pilot:
        await pilot.app.push_screen(screen_on("editor", "noise"))
        await until(pilot, lambda: "at 5%" in text(pilot) and len(levels) == 3)
        assert "Adaptive FxL" in text(pilot) and "Working it out" in text(pilot)
        await pilot.press(leaving)
        go_on.set()
        await until(pilot, lambda: not threads[0].is_alive())
        assert levels == [0, 0.05, 0.1]
        if leaving == "1":
            await press(pilot, "4")
            assert "at 30%" in text(pilot) and "It holds here" in text(pilot)


async def test_a_log_can_be_read_in_another_way_and_a_bad_one_is_refused(tmp_path):
    (tmp_path / "empty.txt").touch()
    (tmp_path / "[red].txt").write_text("git add\ngit push\nls -l\n" * 20)
    async with showing(screen_on("[red].txt", "size"), (160, 40)) as pilot:
        await press(pilot, "R", "r", "enter")
        await until(pilot, lambda: is_on(pilot, "[red].txt"))
        assert "experiment size '[red].txt'" in text(pilot) and "--collapse-repeats" in text(pilot)
        await press(pilot, "o", *"empty", "enter")
        await until(pilot, lambda: "empty.txt" in text(pilot) and is_on(pilot, "[red].txt"))
        assert len(pilot.app.screen_stack) == 2


async def test_every_chart_of_a_single_event_is_drawn(tmp_path):
    (tmp_path / "one.txt").write_text("a\n")
    async with showing(screen_on("one.txt"), (200, 50)) as pilot:
        for number in "1245":
            await press(pilot, number, "left", "down")
            assert "cannot tell" in text(pilot) and "holds here" not in text(pilot)


@pytest.mark.parametrize("seed", SEEDS)
async def test_it_survives_random_keys_and_shows_the_experiment_in_view(seed):
    async with showing(screen_on("team")) as pilot:
        screen = pilot.app.screen

        def check():
            found = screen.experiment(screen.shown)
            assert found is None or found.name == screen.shown
            return found is not None

        keys = [*"12345cT", "tab", "shift+tab", *["left", "right", "up", "down", "c"] * 4]
        await stress(pilot, seed, 100, keys, check)
        await stress(pilot, seed, 40, [*keys, *"oR?", *["enter", "escape"] * 3])
        while len(pilot.app.screen_stack) > 2:
            await pilot.app.pop_screen()
        await pilot.resize_terminal(80, 24)
        await current(pilot)
        screen = pilot.app.screen
        assert isinstance(screen, ExperimentsScreen) and screen.shown in NAMES
        for judgment in screen.experiment(screen.shown).judgments:
            assert judgment.reason in words(pilot)
