"""What the app prints when it ends on an unexpected error."""

import pytest

from tests.screens.driving import replay_screen
from tui.app import SpaApp

PRIVATE = "secret" * 2  # computed, since a traceback quotes the source


def fail(*_):
    action = PRIVATE
    raise ZeroDivisionError(len(action))


async def fail_in_a_worker():
    fail()


@pytest.mark.parametrize(
    "fault", [fail, lambda app: app.run_worker(fail_in_a_worker)], ids=["handler", "worker"]
)
def test_a_crash_names_the_error_but_shows_no_variables(fault, monkeypatch, capfd):
    monkeypatch.setattr(SpaApp, "on_ready", fault)
    app = SpaApp(replay_screen())
    app.run(headless=True)
    printed = capfd.readouterr().err
    assert app.return_code == 1
    assert "ZeroDivisionError" in printed
    assert PRIVATE not in printed
