"""Work in the background."""

import threading
import time

from tests.screens.driving import launch, press, showing, until
from tui.screens.start import StartScreen
from tui.screens.work import ProgressDialog


async def test_closing_its_owner_stops_a_job():
    began, ended = threading.Event(), threading.Event()

    def endless(progress):
        try:
            while True:
                progress("Working", None)
                began.set()
                time.sleep(0.01)
        finally:
            ended.set()

    async with showing(StartScreen(launch())) as pilot:
        await pilot.app.push_screen(ProgressDialog("Opening", endless))
        await until(pilot, began.is_set)
        assert not ended.is_set()
        await press(pilot, "escape")
        await until(pilot, ended.is_set)
