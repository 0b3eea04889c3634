"""Use the installed spa-tui in the current folder, and print its figures, one a line.

A line is the JSON of a name and a value, which no platform or allowed library may change.
"""

import asyncio
import json
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import spa_core
from spa_core.compiler import cache
from spa_core.progress import silent
from tui.app import SpaApp
from tui.launch import Launch
from tui.screens.race.replay import ReplayScreen
from tui.screens.tasks import open_sample

_COMMANDS = [
    "evaluate editor",
    "evaluate shell --typing",
    "evaluate form --protocol cases",
    "evaluate form --protocol clicks -p ranker -p session-knn",
    "evaluate team --protocol new-users --min-users 2 -p mixer -p fxl",
    "evaluate team --protocol pooled -p mixer -p fxl --report report.html",
    "tune editor -p fxl --target-accuracy 0.8",
    "curve applicability editor -p fxl --plot curve.png",
    "inspect team.csv.gz",
    "inspect team.parquet --ignore team.*",
    "tasks evaluate grapher --folds 2",
]
_COSTS = ("seconds", "bytes")


def spa_tui(command: str, typed: str = "") -> str:
    """What the command prints. If it fails, so does this script."""
    words = [sys.executable, "-m", "tui", *command.split()]
    result = subprocess.run(words, input=typed, capture_output=True, encoding="utf-8")
    if result.returncode:
        sys.exit(f"spa-tui {command} ended with status {result.returncode}.\n{result.stderr}")
    return result.stdout


def print_figures(name: str, value: object) -> None:
    """Print each value in a JSON result beside its place, but for costs in time and memory."""
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if not str(key).endswith(_COSTS):
                print_figures(f"{name}/{key}", part)
    else:
        print(json.dumps([name, value]))


def write_logs() -> None:
    """The sample `team`, compressed and as Parquet."""
    from pyarrow import csv, parquet

    spa_tui("convert team --output team.csv.gz")
    parquet.write_table(csv.read_csv("team.csv.gz"), "team.parquet")


def served() -> object:
    """One server learns that edit follows open, and a second one answers from the same store."""
    spa_tui("train team --as-base --min-users 2 --output team.base")
    lessons = [("learn", {"action": each}) for each in ["open", "edit"] * 5]
    for calls in (lessons, [("learn", {"action": "open"}), ("predict", {})]):
        messages = (
            {"jsonrpc": "2.0", "id": number, "method": method, "params": {"user": "new", **params}}
            for number, (method, params) in enumerate(calls)
        )
        requests = "".join(json.dumps(each) + "\n" for each in messages)
        answers = spa_tui("serve --base team.base --store users.db --idle 600", requests)
    predictions = json.loads(answers.splitlines()[-1])["result"]
    assert predictions[0]["action"] == "edit", predictions
    return predictions


async def open_screens() -> None:
    """Open a replay of a log, and one of cursor trials."""
    replay = Launch(plays=False).replay("editor", silent)()
    assert isinstance(replay, ReplayScreen)
    async with SpaApp(replay).run_test() as pilot:
        await pilot.pause()
        assert "Mixer" in replay.dashboard.panels.plain
        await pilot.app.push_screen(open_sample()())


def main() -> None:
    assert "site-packages" in spa_core.__file__
    assert files("spa_core").joinpath("py.typed").is_file()
    hook = Path(spa_tui("shell zsh").split("'")[1])
    assert "site-packages" in hook.parts and hook.is_file(), hook
    write_logs()
    for command in _COMMANDS:
        result = json.loads(spa_tui(f"{command} --json"))
        assert not result.get("failures"), result["failures"]
        print_figures(command, result)
    print_figures("serve", served())
    asyncio.run(open_screens())
    # The figures would be the same from the slower compiler, or from none.
    errors = cache.folder() / "errors.log"
    assert not errors.exists(), errors.read_text("utf-8")


if __name__ == "__main__":
    main()
