"""The start screen: pick a sample, a file, your shell history, live entry, or a paper."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import BindingType

from spa_core.errors import InputError
from spa_core.logs import find_histories
from spa_core.logs.read import SAMPLE_DESCRIPTIONS
from spa_core.predictors.parameters import parse_settings
from spa_core.text import either
from tui.keys import key
from tui.launch import Launch
from tui.screens.base import BaseScreen
from tui.screens.dialogs import Prompt, matching
from tui.screens.log_prompt import log_prompt
from tui.screens.work import Opener, open_screen
from tui.theme import ThemeStyles
from tui.widgets.bars import KeyBar
from tui.widgets.canvas import Drawing, window
from tui.widgets.line import Line, shortened

_LOGO = (
    "┏━┓┏━┓┏━┓   ╺┳╸╻ ╻╻",
    "┗━┓┣━┛┣━┫╺━╸ ┃ ┃ ┃┃",
    "┗━┛╹  ╹ ╹    ╹ ┗━┛╹",
)
_WIDTH = 78
_choosing = partial(key, section="Choosing")


class MenuItem(NamedTuple):
    """One line of the start screen's menu."""

    section: str
    name: str
    note: str
    choose: Callable[[], object]


class StartScreen(BaseScreen):
    """The menu that `spa-tui` opens with when it is given no command."""

    ABOUT = (
        "spa-tui races next-action predictors on a log of what users did, so that you can choose "
        "one, tune it, and ship it. Start with a sample. Nothing you open leaves this machine."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        _choosing("up,k", "move(-1)", "Previous item", bar="choose"),
        _choosing("down,j", "move(1)", "Next item", bar="choose"),
        _choosing("enter,space", "open", "Open the item", bar="open"),
        _choosing("o", "file", "Open a file or folder", bar="file"),
        _choosing("i", "live", "Type actions live", bar="type"),
    ]

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._launch = launch
        self.items = self._items()
        self._chosen = 0
        self.menu = Drawing(self._draw)

    def compose(self) -> ComposeResult:
        yield self.menu
        yield KeyBar()

    def _items(self) -> list[MenuItem]:
        launch, items = self._launch, []

        def add(name: str, note: str, choose: Callable[[], object]) -> None:
            items.append(MenuItem(section, name, note, choose))

        def replaying(source: str) -> Callable[[], None]:
            return partial(self._open, partial(launch.replay, source))

        section = "Replay a synthetic sample"
        for name, note in SAMPLE_DESCRIPTIONS.items():
            add(name, note, replaying(name))
        add("generate…", "Routines with as much noise as you like", self._generate)

        section, histories = "Your own", find_histories()[:3]
        add("open a file…", "Text, CSV, JSON, XES or SPMF, or a folder", self.action_file)
        for _, path in histories[:1]:
            saving = partial(self._open, partial(launch.savings, str(path), _short(path)))
            add("keystrokes saved", "How much typing would I save? Figures only, at first", saving)
        for shell, path in histories:
            add(
                f"{shell} history", f"Command names only, from {_short(path)}", replaying(str(path))
            )
        add("type actions", "Watch the predictors learn as you type", self.action_live)

        section = "From the two papers"
        experiments = partial(self._open, partial(launch.experiments, None))
        add("five experiments", "Hartmann and Schreiber: do their claims hold?", experiments)
        add("recognise tasks…", "Elbahi and Omri: tell the task from the mouse", self._tasks)
        return items

    def _draw(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        inner, lines, at = min(width, _WIDTH), [], 0
        for number, item in enumerate(self.items):
            if number == 0 or item.section != self.items[number - 1].section:
                lines += [Line(), Line(f" {item.section}", theme.strong)]
            chosen = number == self._chosen
            line = Line(" ▌ " if chosen else "   ", theme.accent)
            line.cell(item.name, 19, theme.key if chosen else theme.accent)
            style = theme.text if chosen else theme.muted
            line.cell(item.note, inner - line.width, style, cut="middle")
            at = len(lines) if chosen else at
            line.clickable(partial(self._click, number))
            lines.append(line.on(theme.selected) if chosen else line)

        captions = ("", "Which predictor knows what your users do next?", "")
        head = []
        for row, caption in zip(_LOGO, captions, strict=True):
            head.append(Line(" "))
            for letter, start in enumerate(range(0, len(row), 3)):
                head[-1].add(row[start : start + 3], theme.series(letter, bold=True))
            head[-1].add("    " + shortened(caption, inner - 25), theme.text)
        head = head if height >= len(lines) + len(head) else []
        lines = head + [lines[row] for row in window(len(lines), height - len(head), at)]
        above = [Line() for _ in range((height - len(lines)) * 2 // 5)]
        return above + [Line().pad((width - inner) // 2).extend(line) for line in lines]

    def action_move(self, steps: int) -> None:
        """Move up or down the menu."""
        self._chosen = (self._chosen + steps) % len(self.items)
        self.menu.redraw()

    def _click(self, number: int) -> None:
        self.action_move(number - self._chosen)
        self.action_open()

    def action_open(self) -> None:
        """Open the chosen item."""
        self.items[self._chosen].choose()

    def _open(self, opener: Opener | None) -> None:
        if opener is not None:
            open_screen(self.app, opener)

    def action_live(self) -> None:
        """Open live entry."""
        self._open(partial(self._launch.live, None))

    def action_file(self) -> None:
        """Ask for a file or folder, and replay it."""

        def opener(source: str) -> Opener:
            return partial(self._launch.replay, source)

        self.app.push_screen(log_prompt("Open a log", opener), self._open)

    def _generate(self) -> None:
        from spa_core.analysis.synthetic import GenerateOptions

        def opener(text: str) -> Opener:
            settings = _numbers(text, list(vars(GenerateOptions())))
            return partial(self._launch.generated, GenerateOptions(**settings))

        hint = "Also: routines, filler, users. `spa-tui generate --help` explains them."
        value = "length=5000 alphabet=20 repeat-length=5 noise=0.1 changes=1 seed=0"
        self.app.push_screen(Prompt("Generate a log", hint, opener, value=value), self._open)

    def _tasks(self) -> None:
        from tui.screens.tasks import open_recorder, open_sample

        ways: dict[str, tuple[str, Opener]] = {
            "watch trials": ("Cursor traces in an equation grapher", open_sample),
            "record yours": ("Record, train, and be recognised", open_recorder),
        }

        def opener(name: str) -> Opener:
            if name not in ways:
                raise InputError(f"Choose {either(list(ways))}.")
            return ways[name][1]

        title, hint = "Recognise tasks from the mouse", "With Elbahi and Omri's method, a CRF."
        choices = matching(list(ways), lambda name: ways[name][0])
        self.app.push_screen(Prompt(title, hint, opener, choices=choices), self._open)


def _numbers(text: str, names: list[str]) -> dict[str, Any]:
    settings = {}
    for name, value in parse_settings(text, names).items():
        if name not in names:
            raise InputError(f"There is no setting {name!r}. Choose from: {', '.join(names)}.")
        try:
            settings[name] = int(value) if value.isdecimal() else float(value)
        except ValueError:
            raise InputError(f"{name} needs a number, as in {name}=1.") from None
    return settings


def _short(path: Path) -> str:
    return str(path).replace(os.path.expanduser("~"), "~", 1)  # noqa: PTH111 - never raises
