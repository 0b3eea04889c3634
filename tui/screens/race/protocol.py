"""Switching the protocol: the key, and the dialog that says what each one stands for."""

from collections.abc import Collection
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from spa_core.analysis.advice import advice_for
from spa_core.errors import InputError
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.evaluation.stream import Stream
from spa_core.replay.log_race import LogRace
from tui.keys import key
from tui.screens.base import Dialog
from tui.screens.race.screen import RaceController
from tui.screens.work import BackgroundJob
from tui.theme import ThemeStyles
from tui.widgets.canvas import Drawing
from tui.widgets.line import Line, paragraph

_NAMES = list(PROTOCOLS)
_INDENT = 15
_SUGGESTED_FOR = {"pooled": "many short users", "clicks": "many actions"}


class ProtocolController(RaceController):
    """Switches the protocol of a replay."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "p",
            "protocol",
            "Switch the protocol: score as you will ship",
            section="Tuning",
            bar="protocol",
        )
    ]

    def action_protocol(self) -> None:
        """Ask for a protocol, and run the line-up under it."""
        viewer, race = self.viewer, self.viewer.race
        if not isinstance(race, LogRace):
            self.screen.tell(
                "A followed log keeps its protocol. Start it with --protocol personal or pooled."
            )
            return

        def switch(prepared: Stream | None) -> None:
            if prepared is not None:
                race.switch(prepared)
                viewer.revealed_at = None
                viewer.focus_on(viewer.focus if viewer.focus in race.lanes else race.lanes[0])
                is_trained = bool(race.pretrain or race.base)
                for advice in advice_for(race.log, race.scoring, is_trained, race.setup.entries):
                    if advice.topic == "base":
                        self.screen.tell(advice.text, seconds=20)

        self.screen.app.clear_notifications()
        advised = {each.topic for each in viewer.log_info.advice}
        self.screen.app.push_screen(ProtocolDialog(race, advised), switch)


class ProtocolDialog(Dialog[Stream]):
    """Lists the protocols, and answers with the chosen one once its stream is prepared."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("down,tab,p", "move(1)", "Next protocol"),
        key("up,shift+tab", "move(-1)", "Previous protocol"),
        key("enter", "choose", "Switch to it"),
        *(key(str(n + 1), f"choose({n})", f"Switch to {name}") for n, name in enumerate(PROTOCOLS)),
    ]

    def __init__(self, race: LogRace, advised: Collection[str]) -> None:
        super().__init__()
        self._race, self._advised = race, advised
        self._chosen = _NAMES.index(race.scoring.protocol)
        self._refusals = {name: race.why_not(name) for name in PROTOCOLS}
        self._job: BackgroundJob[Stream] | None = None
        self._box = Drawing(self._draw, classes="dialog", id="protocols")

    @property
    def is_complete(self) -> bool:
        """Whether no stream is being prepared."""
        return self._job is None

    def compose(self) -> ComposeResult:
        self._box.border_title = "How will you ship it?"
        self._box.border_subtitle = f"↑↓ choose · enter or 1–{len(_NAMES)} switch · esc cancel"
        yield self._box

    def on_unmount(self) -> None:
        if self._job:
            self._job.cancel()

    def action_move(self, step: int) -> None:
        """Choose the next or previous protocol."""
        if self._job is None:
            self._chosen = (self._chosen + step) % len(PROTOCOLS)
            self._box.redraw()

    def action_choose(self, number: int | None = None) -> None:
        """Switch to the protocol with this index, or else to the chosen one."""
        if self._job is not None:
            return
        self._chosen = self._chosen if number is None else number
        name = _NAMES[self._chosen]
        if name == self._race.scoring.protocol:
            self.answer(None)
        elif not self._refusals[name]:
            self._job = BackgroundJob(self, lambda _: self._race.prepare(name), self._prepared)
        self._box.redraw()

    def _prepared(self, outcome: Stream | InputError) -> None:
        if isinstance(outcome, InputError):
            self._job, self._refusals[_NAMES[self._chosen]] = None, str(outcome)
            self._box.redraw()
        else:
            self.answer(outcome)

    def _draw(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        blocks = [self._block(theme, number, width) for number in range(len(PROTOCOLS))]
        note = "Each event is scored by a model that has not seen it."
        blocks.append(paragraph(note, width, theme.muted))
        gap = [Line()] if sum(len(block) + 1 for block in blocks) <= height + 1 else []
        return [line for block in blocks for line in block + gap]

    def _block(self, theme: ThemeStyles, number: int, width: int) -> list[Line]:
        name, chosen = _NAMES[number], number == self._chosen
        kind, refusal = PROTOCOLS[name], self._refusals[name]
        rule = kind.rule
        if not kind.learns_from_others and self._race.pretrain is not None:
            rule = "Each starts from the --pretrain log, and learns on."
        elif not kind.learns_from_others and self._race.base:
            rule = "Each Mixer starts from the --base file, and learns on."
        head = Line("▌" if chosen else " ", theme.accent)
        head.add(f"{number + 1} ", theme.faint if refusal else theme.key)
        head.cell(name, _INDENT - 3, theme.muted if refusal else theme.strong)
        head.add(kind.title, theme.muted if refusal else theme.text)
        tag = Line("" if refusal else f"{self._training(name)} ", theme.muted)
        if name == self._race.scoring.protocol:
            tag.add("● now ", theme.good)
        elif chosen and self._job:
            tag = Line("preparing… ", theme.accent)
        elif name in self._advised:
            tag = Line(f"suggested: {_SUGGESTED_FOR[name]} ", theme.accent)
        lines = [head.flush_right(tag, width)]
        style = theme.warning if refusal else theme.muted
        for part in paragraph(refusal or rule, max(width - _INDENT, 8), style, indent=0):
            lines.append(Line("▌" if chosen else " ", theme.accent).pad(_INDENT).extend(part))
        for line in lines:
            line.pad(width).clickable(partial(self.action_choose, number))
        return [line.on(theme.selected) if chosen else line for line in lines]

    def _training(self, name: str) -> str:
        race = self._race
        if not PROTOCOLS[name].is_trained_first():
            return ""
        if race.pretrain is not None:
            return "on --pretrain"
        if not PROTOCOLS[name].has_folds:
            return "the latest tenth"
        if isinstance(race.folds, str):
            return f"by {race.folds}"
        units = race.log.users if PROTOCOLS[name].unit == "user" else race.log.sessions
        return f"{min(race.folds, len(units))} folds"
