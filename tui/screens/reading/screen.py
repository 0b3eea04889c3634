"""The reading screen's keys: each changes the options, and the preview follows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from spa_core.errors import InputError
from spa_core.logs.preview import ColumnsByRole, Preview, preview, reassigned
from spa_core.text import counted, shell_command, visible
from tui import clipboard
from tui.keys import key
from tui.log_options import LogOptions
from tui.screens.base import BaseScreen
from tui.screens.dialogs import Choice, Prompt
from tui.screens.reading import choices
from tui.screens.reading.choices import AUTOMATIC, ROLES, SETTINGS
from tui.screens.reading.widgets import ReadingState, ReadingView, draw_title
from tui.screens.work import BackgroundJob, Opener, ProgressDialog
from tui.widgets.bars import KeyBar
from tui.widgets.canvas import Drawing

_WAIT_SECONDS = 0.03  # a preview that comes this soon is waited for, to avoid a flicker
_column = partial(key, section="Columns")
_reading = partial(key, section="Reading")


class ReadingScreen(BaseScreen):
    """Shows how a log is read, and opens it with the options that the user settles on.

    `opener` opens the log with some options. What it opens takes the place of this screen, and
    with `replaces` of the one underneath too, which shows the log as `options` read it.
    """

    ABOUT = (
        "At the top are the file's first rows, with the role of each column. A role with a "
        "question mark is only a suggestion. Below is the log that they give, which follows every "
        "change. The options at the bottom make any command read the file this way."
    )
    BAR_ORDER = ("open", "column", "rows", "undo", "copy")
    BINDINGS: ClassVar[list[BindingType]] = [
        _column("left", "column(-1)", "Choose the previous column", bar="column"),
        _column("right", "column(1)", "Choose the next column", bar="column"),
        *(
            _column(role.key, f"role('{role.name}')", f"It is the {role.name}: {role.meaning}")
            for role in ROLES
        ),
        _column("+", "role('action', True)", "Join it to the action, as in click+ok"),
        _column("x,delete", "role(None)", "Leave it unused"),
        _reading("enter", "open", "Open the whole log, read this way", bar="open"),
        _reading("up", "rows(-1)", "Show earlier rows", bar="rows"),
        _reading("down", "rows(1)", "Show later rows", bar="rows"),
        *(
            _reading(each.key, f"setting({number})", f"Change the {each.label}")
            for number, each in enumerate(SETTINGS)
        ),
        _reading("i", "ignore", "Ignore an action, or no longer"),
        _reading("r", "repeats", "Count a run of the same action once, or every time"),
        _reading("z,ctrl+z", "undo", "Undo the last change", bar="undo"),
        _reading("y", "copy", "Copy the options", bar="copy"),
    ]

    def __init__(
        self,
        source: str,
        options: LogOptions,
        opener: Callable[[LogOptions], Opener],
        *,
        is_history: bool = False,
        replaces: bool = False,
    ) -> None:
        super().__init__()
        self.state = ReadingState(source, options, self._choose, self._press)
        self._opener, self._is_history, self._replaces = opener, is_history, replaces
        self._given = options
        self._earlier: list[tuple[LogOptions, ColumnsByRole]] = []
        self._job: BackgroundJob[Preview] | None = None
        self._opens_when_read = False
        title = Drawing(partial(draw_title, self.state), classes="top")
        self._canvases = title, ReadingView(self.state)

    @property
    def is_complete(self) -> bool:
        """Whether the preview is that of the present options."""
        return not self.state.is_pending

    def compose(self) -> ComposeResult:
        yield from self._canvases
        yield KeyBar()

    def on_mount(self) -> None:
        self._read()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("column", "role"):
            return self.state.preview.is_table
        if action == "setting":
            return SETTINGS[int(str(parameters[0]))] in self.state.settings
        return super().check_action(action, parameters)

    def _redraw(self) -> None:
        for canvas in self._canvases:
            canvas.redraw()

    def _press(self, action: str) -> None:
        self.call_later(self.run_action, action)

    def _change(self, options: LogOptions | None, roles: ColumnsByRole | None = None) -> None:
        state = self.state
        if options is not None and options != state.options:
            self._earlier.append((state.options, state.roles))
            # The next key may come before the preview does.
            state.options, state.roles = options, {**state.roles, **(roles or {})}
            self._read()

    def _read(self) -> None:
        if self._job:
            self._job.cancel()
        source, options = self.state.source, self.state.options.read_options()
        work = partial(preview, source, options, is_history=self._is_history)
        self.state.is_pending, self._opens_when_read = True, False
        self._job = job = BackgroundJob(self, lambda report: work(progress=report), self._show)
        job.wait(_WAIT_SECONDS)
        if job.outcome is None:
            self._redraw()

    def _show(self, found: Preview | InputError) -> None:
        self.state.show(Preview(problem=str(found)) if isinstance(found, InputError) else found)
        self._redraw()
        self.refresh_bindings()
        if self._opens_when_read and self.is_active:
            self.action_open()

    def _choose(self, column: int) -> None:
        self.state.column = column
        self._redraw()

    def action_column(self, steps: int) -> None:
        """Choose the next or previous column."""
        self._choose((self.state.column + steps) % max(len(self.state.preview.columns), 1))

    def action_rows(self, steps: int) -> None:
        """Scroll the first rows."""
        self.state.row = max(self.state.row + steps, 0)
        self._redraw()

    def on_mouse_scroll_down(self) -> None:
        self.action_rows(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_rows(-1)

    def action_role(self, role: str | None, join: bool = False) -> None:
        """Give the chosen column a role, or take it away."""
        state = self.state
        column = state.preview.columns[state.column].name
        changed = reassigned(state.roles, column, role, join=join)
        options = choices.with_roles(state.options, changed)
        if changed.get("action") == () and not state.options.action_column:
            self.tell("A log needs an action. First choose another column for it, and press a.")
        elif changed and options == state.options:
            self.tell(f"It is the {next(iter(changed))} by its name, which no option overrules.")
        else:
            self._change(options, changed)

    def action_setting(self, number: int) -> None:
        """Ask for a setting's value."""
        state, setting = self.state, SETTINGS[number]
        present = state.options.text_of(setting.option) or AUTOMATIC
        values = dict.fromkeys([present, *setting.offered(state.preview), AUTOMATIC])
        now = f"now: {state.value_of(setting)}"
        listed = [Choice(each, now if each == present else "") for each in values]

        def parse(text: str) -> LogOptions:
            return choices.with_setting(state.options, setting, text)

        title, offered = setting.label.capitalize(), choices.offering(listed)
        self.app.push_screen(Prompt(title, setting.hint, parse, choices=offered), self._change)

    def action_ignore(self) -> None:
        """Ask for an action or a pattern to ignore, or to ignore no longer."""
        state = self.state
        listed = [
            *(Choice(each, "ignored: choose it to undo") for each in state.options.ignore),
            *(Choice(name, counted(count, "event")) for name, count in state.preview.commonest),
        ]
        hint = "Choose an action to leave out, or type a pattern such as scroll*."
        offered = choices.offering(listed, "all that match this")
        parse = partial(choices.with_ignored, state.options)
        self.app.push_screen(Prompt("Ignore", hint, parse, choices=offered), self._change)

    def action_repeats(self) -> None:
        """Switch between collapsing repeats and keeping them."""
        options = self.state.options
        self._change(replace(options, collapse_repeats=not options.collapse_repeats))

    def action_undo(self) -> None:
        """Return to the options before the last change."""
        if self._earlier:
            self.state.options, self.state.roles = self._earlier.pop()
            self._read()

    def action_copy(self) -> None:
        """Copy the options, quoted for a shell."""
        if self.state.arguments:
            clipboard.copy(self.app, visible(shell_command(self.state.arguments)))
        else:
            self.tell("There is nothing to copy: it is read this way without options.")

    def action_open(self) -> None:
        """Read the whole log behind a progress bar, and show it."""
        state = self.state
        self._opens_when_read = state.is_pending
        if state.is_pending:
            return
        if self._replaces and state.options == self._given:
            self.action_back()
        elif state.preview.problem:
            self.tell(state.problem, problem=True)
        else:
            dialog = ProgressDialog("Opening", self._opener(state.options))
            self.app.push_screen(dialog, self._opened)

    def _opened(self, outcome: Callable[[], Screen[Any]] | InputError | None) -> None:
        if isinstance(outcome, InputError):
            self.state.show(replace(self.state.preview, problem=str(outcome)))
            self._redraw()
        elif outcome is not None and self.is_active:
            self.app.clear_notifications()
            if self._replaces:
                self.app.pop_screen()
            self.app.switch_screen(outcome())
