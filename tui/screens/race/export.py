"""Exporting the present set-up, as a command line, as the ways to ship it, or as a file."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static, Tab, Tabs

from spa_core.analysis.leaderboard import nothing_to_ship
from spa_core.analysis.reports.python import Shipment
from spa_core.evaluation.setup import config_options, save_setup
from spa_core.text import counted, percent, shell_lines, visible
from tui import clipboard
from tui.keys import key
from tui.log_options import command_parts
from tui.screens.base import Dialog
from tui.screens.dialogs import Prompt
from tui.screens.race.saving import FileChoice, ask_for_report
from tui.screens.race.screen import RaceController
from tui.screens.race.viewer import RaceViewer

_WIDTH = 68  # inside the dialog


def race_command(viewer: RaceViewer) -> list[str]:
    """The `spa-tui evaluate` command that repeats the race, as `shell_parts`."""
    log = viewer.log_info
    source = log.source or str(log.typed_input.recorder.path or "RECORDING")
    options, steps = log.options, log.preprocessing
    if viewer.race.scoring.question_kind.needs_whole_lines and steps.words:
        options = replace(options, words=steps.words)  # or the command would read whole lines
    return command_parts("evaluate", source, options, viewer.race.setup, steps.pretrain)


def _shipment(viewer: RaceViewer) -> Shipment:
    predictor, scoring = viewer.focus.entry.predictor, viewer.race.scoring_of(viewer.focus)
    return Shipment(predictor, scoring, viewer.inputs, viewer.log_info.preprocessing)


def _scope(viewer: RaceViewer) -> str:
    return "" if viewer.race.viewed_user is None else ", for all users"


def _misses_target(viewer: RaceViewer) -> bool:
    scored = viewer.race.scored(viewer.focus)
    return scored is not None and scored.misses_target


def python_lines(viewer: RaceViewer) -> list[str]:
    """The Python that ships the focused predictor as it is set now, or why there is none."""
    if _misses_target(viewer):
        return [f"# {_threshold_origin(viewer)}"]
    return _shipment(viewer).python()


def _threshold_origin(viewer: RaceViewer) -> str:
    """A sentence on where the focused predictor's threshold comes from, if from a target."""
    scored = viewer.race.scored(viewer.focus)
    if scored is None or not (target := scored.scoring.target_accuracy):
        return ""
    if scored.misses_target:
        return nothing_to_ship(visible(viewer.focused.label), target)
    figures, events = scored.metrics, counted(scored.metrics.scored, "later event")
    answers = f"it answers {percent(figures.applicability)} of {events}"
    if figures.applicability:
        answers += f", and is right {percent(figures.accuracy)} of the time"
    return f"With threshold {scored.scoring.threshold:g} {answers}."


class ReportController(RaceController):
    """Saves the report."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("H", "report", "Save a report, as an HTML page", section="Deciding", bar="report")
    ]

    def action_report(self) -> None:
        """Ask for a file name, and save the report there."""
        ask_for_report(self.screen.app, self.viewer, " ".join(race_command(self.viewer)))


class ExportDialog(Dialog[None]):
    """The command and a tab for each way to ship, with keys to copy them and to save."""

    DEFAULT_CSS = """
    ExportDialog #purpose { color: $text-muted; margin-bottom: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,tab", "move(1)", "Next way to ship"),
        key("left,shift+tab", "move(-1)", "Previous way to ship"),
        key("enter", "copy_way", "Copy the way that is shown"),
        key("c", "copy_command", "Copy the command"),
        key("p", "copy_way(0)", "Copy the Python"),
        key("s", "save", "Save the set-up"),
        key("H", "report", "Save a report, as an HTML page"),
        key("e,q", "close", "Close"),
    ]

    def __init__(self, viewer: RaceViewer) -> None:
        from spa_core.shipping.instructions import Way, ways_to_ship

        super().__init__()
        self._setup, self._origin = viewer.race.setup_to_save, _threshold_origin(viewer)
        self._viewer = viewer
        self._label, self._command = viewer.focused.label, race_command(viewer)
        self._ways = ways_to_ship(_shipment(viewer))
        if _misses_target(viewer):
            advice = "Lower the target, or choose another predictor."
            self._ways = [Way(way.name, advice, []) for way in self._ways]
        self._tabs = Tabs(*(Tab(way.name, id=way.name) for way in self._ways))
        self._tabs.can_focus = False  # the box keeps the focus, so that it scrolls
        self._shown = 0

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as box:
            box.styles.height = 28  # so that it stands still from tab to tab
            box.border_title = "This set-up"
            box.border_subtitle = "←→ ways · enter copy · c command · s save · H report · esc close"
            yield Static(f"On the command line{_scope(self._viewer)}", classes="caption")
            yield Static(Content("\n".join([*shell_lines(self._command, _WIDTH), ""])))
            yield Static(Content(f"To ship {visible(self._label)}"), classes="caption")
            if self._origin:
                yield Static(Content(self._origin))
            yield self._tabs
            yield Static(id="purpose")
            yield Static(id="code")

    def on_mount(self) -> None:
        self.app.clear_notifications()

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        self._shown = [way.name for way in self._ways].index(str(event.tab.id))
        way = self._ways[self._shown]
        self.query_one("#purpose", Static).update(Content(visible(way.purpose)))
        self.query_one("#code", Static).update(Content("\n".join(way.lines(_WIDTH))))

    def action_move(self, step: int) -> None:
        """Show the next or previous way to ship."""
        self._shown = (self._shown + step) % len(self._ways)
        self._tabs.active = self._ways[self._shown].name

    def action_copy_way(self, number: int | None = None) -> None:
        """Copy the code of the way with this index, or else of the one that is shown."""
        way = self._ways[self._shown if number is None else number]
        if way.code:
            clipboard.copy(self.app, way.text)

    def action_copy_command(self) -> None:
        """Copy the command that repeats the race."""
        clipboard.copy(self.app, visible(" ".join(self._command)))

    def action_save(self) -> None:
        """Ask for a file name, and save the set-up there."""
        hint = "Every command reads it with --config FILE."
        save = partial(self._save, FileChoice("a set-up", ".toml"))
        self.app.push_screen(Prompt("Save the set-up", hint, save, value="setup.toml"))

    def action_report(self) -> None:
        """Ask for a file name, and save the report there."""
        ask_for_report(self.app, self._viewer, " ".join(self._command))

    def _save(self, choice: FileChoice, name: str) -> None:
        path = choice.path(name)
        save_setup(self._setup, path)
        options = visible(config_options(self._setup, path))
        self.notify(f"Saved. Use it with {options}", markup=False)
