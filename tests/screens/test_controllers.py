from collections import defaultdict
from typing import ClassVar

import pytest

from tests.screens.driving import launch, press, replay_screen, showing, text
from tui.keys import key
from tui.screens.race.decide import DecideScreen
from tui.screens.race.live import LiveScreen, WhatIfScreen
from tui.screens.race.replay import ReplayScreen
from tui.screens.race.screen import RaceController
from tui.screens.race.why import WhyScreen
from tui.screens.start import StartScreen
from tui.screens.tasks import open_recorder, open_sample


class SeventhController(RaceController):
    BINDINGS: ClassVar = [key("7", "seventh", "Go to the seventh event", bar="seventh")]

    def allows(self, action):
        return action != "seventh" or self.viewer.race.cursor > 0

    def action_seventh(self):
        self.viewer.seek(7)


async def test_a_listed_controller_adds_its_keys_while_it_allows_them():
    class Screen(WhyScreen):
        CONTROLLERS = (*WhyScreen.CONTROLLERS, SeventhController)

    viewer = replay_screen().viewer
    async with showing(Screen(viewer)) as pilot:
        await press(pilot, "7")
        assert viewer.race.cursor == 0
        await press(pilot, "right", "7", "ctrl+p", *"seventh")
        assert viewer.race.cursor == 7
        assert "Go to the seventh event" in text(pilot)
    viewer.race.close()


def test_a_letter_means_the_same_on_every_race_screen():
    meanings = defaultdict(set)
    for screen in (ReplayScreen, LiveScreen, WhatIfScreen, WhyScreen, DecideScreen):
        for binding in screen.BINDINGS:
            # The letter that opens a screen closes it too, and i always leads to typing.
            if binding.action not in ("back", "type"):
                for name in binding.key.split(","):
                    if len(name) == 1 and name.isalpha():
                        meanings[name].add(binding.action.partition("(")[0])
    assert meanings["a"] == {"add"} and meanings["A"] == {"target"}
    assert {name: actions for name, actions in meanings.items() if len(actions) > 1} == {}


@pytest.mark.parametrize(
    "make",
    [
        lambda: StartScreen(launch()),
        replay_screen,
        lambda: launch().live(None, lambda *_: None)(),
        lambda: WhyScreen(replay_screen().viewer),
        lambda: DecideScreen(replay_screen().viewer),
        lambda: open_sample()(),
        lambda: open_recorder()(),
    ],
)
def test_every_key_has_its_action(make):
    screen = make()
    actions = {binding.action.partition("(")[0] for binding in screen.BINDINGS}
    assert actions
    assert [name for name in actions if not hasattr(screen, f"action_{name}")] == []


async def test_the_palette_says_when_nothing_matches():
    async with showing(replay_screen()) as pilot:
        await press(pilot, "ctrl+p", *"zzz")
        assert "Nothing in the list matches." in text(pilot)
        await press(pilot, "ctrl+u", *"end go")
        assert "Nothing in the list" not in text(pilot)
