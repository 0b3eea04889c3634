"""What the reading screen shows: the first rows, the settings, the log they give, the options."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from rich.cells import cell_len
from rich.style import Style

from spa_core.logs import Log
from spa_core.logs.describe import empty_roles
from spa_core.logs.opening import input_name
from spa_core.logs.preview import ColumnsByRole, Preview
from spa_core.text import capitalised, counted, percent, shell_parts
from tui.log_options import LogOptions
from tui.screens.reading.choices import ROLES, SETTINGS, ReadingSetting
from tui.theme import ThemeStyles
from tui.widgets.canvas import Canvas
from tui.widgets.line import Line, paragraph, shortened, side_by_side

_SPACIOUS_HEIGHT = 32
_ROLE_NAMES = [role.name for role in ROLES]


@dataclass
class ReadingState:
    """The options on the reading screen, their latest preview, and where the user is in it."""

    source: str
    options: LogOptions
    choose: Callable[[int], None]
    """Makes a column the chosen one."""
    press: Callable[[str], None]
    """Runs one of the screen's actions."""
    preview: Preview = field(default_factory=Preview)
    roles: ColumnsByRole = field(default_factory=dict)
    """Those of the preview, with any changes that it does not have yet."""
    is_pending: bool = True
    column: int = 0
    row: int = 0

    def show(self, found: Preview) -> None:
        """Take a new preview. If its columns are new, choose the action's, or the likeliest."""
        names = [each.name for each in found.columns]
        if names != [each.name for each in self.preview.columns]:
            actions = [*found.roles.get("action", ()), *found.lookalikes.get("action", ())]
            likely = [name for name in actions if name in names]
            taken = {name for each in found.roles.values() for name in each}
            likely += [name for name in names if name not in taken]
            self.column, self.row = names.index(likely[0]) if likely else 0, 0
        found = replace(found, tables=found.tables or self.preview.tables)  # an error names none
        self.preview, self.roles, self.is_pending = found, found.roles, False

    @property
    def arguments(self) -> list[str]:
        """The command-line options that read the file this way."""
        return replace(self.options, history=False).arguments()

    @property
    def needs_action(self) -> bool:
        """Whether it is a table, and no column is its action yet."""
        found = self.preview
        return found.is_table and not found.roles.get("action") and not self.options.action_column

    @property
    def needs_table(self) -> bool:
        """Whether the file has several tables, and none of them is chosen or can be read."""
        found = self.preview
        return len(found.tables) > 1 and not (self.options.table or found.columns)

    @property
    def problem(self) -> str:
        """Why it cannot be read this way; empty if it can."""
        if self.needs_action:
            return "Which column holds the action? Choose it with ← →, and press a."
        if self.needs_table:
            tables = ", ".join(self.preview.tables)
            return f"Which table holds the log? Press b to choose: {tables}."
        return self.cause

    @property
    def cause(self) -> str:
        """The reader's own message, without the file's name."""
        name, colon, cause = self.preview.problem.partition(": ")
        is_own_name = colon and name in (self.source, input_name(self.source))
        return capitalised(cause) if is_own_name else self.preview.problem

    @property
    def settings(self) -> list[ReadingSetting]:
        """The settings that mean something for this file."""
        return [s for s in SETTINGS if s.applies(self.preview) or self.options.text_of(s.option)]

    def value_of(self, setting: ReadingSetting) -> str:
        """What a setting is now, whether it was given or not."""
        return self.options.text_of(setting.option) or setting.unset(self.preview)


def draw_title(state: ReadingState, theme: ThemeStyles, width: int, height: int) -> list[Line]:
    """The top line: the file, and how much of it the screen is about."""
    right, log = Line(), state.preview.log
    if state.is_pending:
        right.add(" reading… ", theme.muted)
    elif log is not None and log.is_partial:
        right.add(" a preview of its start only ", theme.warning)
    if state.preview.is_table:
        right.add(f" column {state.column + 1:,} of {len(state.preview.columns):,} ", theme.muted)
    line = Line(" reading ", theme.chip)
    name = shortened(input_name(state.source), width - line.width - right.width - 2, "middle")
    return [line.add(f" {name}", theme.strong).flush_right(right, width)]


class ReadingView(Canvas):
    """All between the title and the key bar. The rows and the results share the spare height."""

    def __init__(self, state: ReadingState) -> None:
        super().__init__()
        self._state = state

    def draw(self, width: int, height: int) -> list[Line]:
        found, gap = self._state.preview, 1 if height >= _SPACIOUS_HEIGHT else 0
        choices = [*self._role_keys(width, gap), Line(), *self._settings(width)]
        options = self._options(width)
        room = height - len(choices) - len(options) - 1 - 2 * gap
        rows = self._rows(width, max(room // 2, 3))
        lines = [*[Line()] * gap, *rows, *choices, Line()]
        room = height - len(lines) - len(options)
        if found.problem:
            results = self._problem(width)
        else:
            results = self._results(found.log, width, room - gap) if found.log else []
        return [*lines, *(results + [Line() for _ in range(room)])[: max(room, 0)], *options]

    def _role_style(self, role: str) -> Style:
        known = role in _ROLE_NAMES
        return self.theme.series(_ROLE_NAMES.index(role)) if known else self.theme.muted

    def _roles_of(self, name: str) -> list[str]:
        return [role for role, names in self._state.roles.items() if name in names]

    def _badge(self, name: str) -> Line:
        """A column's roles, or else the one that it looks fit for."""
        line, lookalikes = Line(), self._state.preview.lookalikes
        for role in self._roles_of(name):
            line.add(f" {role} ", self._role_style(role) + self.theme.reversed)
        if line.width:
            return line
        fit = [role for role, names in lookalikes.items() if name in names]
        return (
            Line(f" {fit[0]}? ", self.theme.warning) if fit else Line(" unused ", self.theme.faint)
        )

    def _rows(self, width: int, height: int) -> list[Line]:
        """The roles, the header and the first rows, as far around the chosen column as fits."""
        theme, state, found = self.theme, self._state, self._state.preview
        if not found.columns:
            return []
        room = height - 1 - found.is_table
        state.row = max(min(state.row, len(found.columns[0].cells) - room), 0)
        shown = self._visible_columns(width - 2)
        blocks = [([Line("‹" if min(shown) else " ", theme.key)], 1)]
        for index, size in shown.items():
            name, heading, cells = found.columns[index]
            chosen, roles = found.is_table and index == state.column, self._roles_of(name)
            style = self._role_style(roles[0]) if roles else theme.text if chosen else theme.muted
            block = [self._badge(name)]
            if found.is_table:
                block.append(Line("▌" if chosen else " ", theme.accent))
                block[-1].cell(heading, size - 2, theme.strong, cut="middle")
            for cell in cells[state.row : state.row + room]:
                block.append(Line("▌" if chosen else " ", theme.accent).cell(cell, size - 2, style))
            for number, line in enumerate(block):
                line.pad(size)
                if chosen and number:
                    line.on(theme.selected)
                if found.is_table:
                    line.clickable(partial(state.choose, index))
            blocks.append((block, size))
        lines = side_by_side(blocks)
        if max(shown) < len(found.columns) - 1:
            sign = Line("›", theme.key).clickable(partial(state.choose, max(shown) + 1))
            lines[0].flush_right(sign, width)
        if found.is_table:
            lines[1].pad(width).on(theme.band)
        return lines

    def _visible_columns(self, width: int) -> dict[int, int]:
        """The width of each column that is shown, by its index."""
        state, columns = self._state, self._state.preview.columns
        chosen = state.column if state.preview.is_table else len(columns) - 1
        near = range(max(chosen - width // 8, 0), min(chosen + width // 8 + 1, len(columns)))
        badges = {at: self._badge(columns[at].name).width for at in near}
        least = {at: max(badges[at] + 1, _width_of([columns[at].heading], 24) + 2) for at in near}
        wanted = {at: 2 + _width_of(columns[at].cells, width) for at in near}
        for most in range(max(width, 21), 20, -1):  # the widest give way first
            sizes = {at: max(min(wanted[at], most), least[at]) for at in near}
            if sum(sizes.values()) <= width:
                return sizes
        first, ahead = near[0], min(chosen + 1, near[-1])
        while first < chosen and sum(sizes[at] for at in range(first, ahead + 1)) > width:
            first += 1
        shown: dict[int, int] = {}
        for at in range(first, near.stop):
            if (left := width - sum(shown.values())) < least[at] and at > chosen:
                break
            shown[at] = max(min(sizes[at], left), 1)
        return shown

    def _role_keys(self, width: int, gap: int) -> list[Line]:
        theme, state, found = self.theme, self._state, self._state.preview
        if not found.is_table:
            return []
        roles = self._roles_of(found.columns[state.column].name)
        keys = Line(" this column:", theme.text)
        for role in ROLES:
            style = self._role_style(role.name)
            entry = Line(f" {role.key}", theme.key)
            entry.add(f" {role.name} ", style + theme.reversed if role.name in roles else style)
            keys.extend(entry.clickable(partial(state.press, f"role('{role.name}')")))
        entry = Line(" x", theme.key).add(" unused", theme.muted)
        keys.extend(entry.clickable(partial(state.press, "role(None)")))
        if width >= 100:
            entry = Line("  +", theme.key).add(" join to the action", theme.muted)
            keys.extend(entry.clickable(partial(state.press, "role('action', True)")))
        return [*[Line()] * gap, keys]

    def _settings(self, width: int) -> list[Line]:
        theme, state, options = self.theme, self._state, self._state.options
        entries = [
            (s.key, s.label, state.value_of(s), options.text_of(s.option), f"setting({number})")
            for number, s in enumerate(SETTINGS)
            if s in state.settings
        ]
        ignored = ", ".join(options.ignore)
        collapsed = "count once" if options.collapse_repeats else ""
        entries[3:3] = [
            ("i", "ignore", ignored or "nothing", ignored, "ignore"),
            ("r", "repeats", collapsed or "kept", collapsed, "repeats"),
        ]
        lines: list[Line] = []
        for key, label, value, is_given, action in entries:
            entry = Line(f" {key}", theme.key).add(f" {label} ", theme.muted)
            entry.add(shortened(value, width // 4), theme.strong if is_given else theme.text)
            if not lines or lines[-1].width + 2 + entry.width > width:
                lines.append(Line())
            else:
                lines[-1].add("  ")
            lines[-1].extend(entry.clickable(partial(state.press, action)))
        return lines

    def _problem(self, width: int) -> list[Line]:
        theme, state = self.theme, self._state
        asks = state.needs_action or state.needs_table
        is_choice = asks or state.preview.is_ambiguous
        style = theme.warning if is_choice else theme.bad
        heading = " A choice is needed" if is_choice else " It cannot be read this way"
        band = Line(heading, theme.strong).pad(width).on(theme.band)
        keys = [
            f"{each.key} sets {flag}"
            for each in state.settings
            if (flag := f"--{each.option.replace('_', '-')}") in state.cause
        ]
        keys += [
            f"{role.key} makes the chosen column the {role.name}"
            for role in ROLES
            if state.preview.is_table and f"--{role.name}-column" in state.cause
            if not (state.needs_action and role.name == "action")  # as was just asked
        ]
        more = [state.cause if asks else "", f"Here, {' and '.join(keys)}." if keys else ""]
        lines = [band, Line(), *paragraph(state.problem, width, style), Line()]
        return lines + paragraph(" ".join(more), width, theme.muted)

    def _results(self, log: Log, width: int, height: int) -> list[Line]:
        theme, found = self.theme, self._state.preview
        band = Line(" Its start gives " if log.is_partial else " This gives ", theme.muted)
        sizes = len(log.users), len(log.sessions), len(log), len(log.actions)
        for size, noun in zip(sizes, ["user", "session", "event", "action"], strict=True):
            band.add(" " + counted(size, noun) + " ", theme.strong)
        remarks = paragraph(found.doubt, width, theme.bad) if found.doubt else []
        is_tall = height > 14
        if told := " ".join([*log.notes, found.reading if is_tall else empty_roles(log)]):
            remarks += paragraph(told, width, theme.muted)
        remarks = remarks[: max(height - 4, 1)] + ([Line()] if is_tall else [])
        room, left = height - len(remarks) - 2, min(width * 2 // 5, 64)
        commonest, first = self._commonest(len(log), left, room), self._sessions(width - left, room)
        columns = [(commonest, left), (first, width - left)]
        return [band.pad(width).on(theme.band), *remarks, *side_by_side(columns)]

    def _commonest(self, events: int, width: int, rows: int) -> list[Line]:
        theme, listed = self.theme, self._state.preview.commonest[: max(rows, 0)]
        names = _width_of([name for name, _ in listed], width - 15)
        lines = [Line(" commonest actions", theme.muted)]
        for name, count in listed:
            line = Line(" ").cell(name, names, theme.text, cut="middle").add(" ")
            share, style = count / listed[0][1], self._role_style("action")
            line.meter(share, width - names - 11, style, theme.track)
            lines.append(line.cell(percent(count / events), 7, theme.muted, right=True))
        return lines

    def _sessions(self, width: int, rows: int) -> list[Line]:
        theme, listed = self.theme, self._state.preview.sessions[: max(rows, 0)]
        users = _width_of([each.user for each in listed], width // 4)
        sessions = _width_of([each.session for each in listed], width // 6)
        lines = [Line("first sessions", theme.muted)]
        for user, session, actions in listed:
            line = Line()
            for role, name, size in ("user", user, users), ("session", session, sessions):
                if size:
                    line.cell(name, size, self._role_style(role), cut="middle").add(" ")
            for number, action in enumerate(actions):
                line.add(" › " if number else " ", theme.faint)
                line.add(shortened(action, width // 2, "middle"), theme.text)
            lines.append(line.pad(width - 1))
        return lines

    def _options(self, width: int) -> list[Line]:
        """An option stays on one line with its value."""
        theme, parts = self.theme, shell_parts(self._state.arguments)
        lines = [Line(" options ", theme.muted)]
        indent = lines[0].width
        if not parts:
            lines[0].add(" none yet" if self._state.preview.problem else " none needed", theme.text)
        for part in parts:
            entry = Line(f" {part}", theme.accent)
            if lines[-1].width + entry.width > width and lines[-1].width > indent:
                lines.append(Line().pad(indent))
            lines[-1].extend(entry)
        return [line.pad(width).clickable(partial(self._state.press, "copy")) for line in lines]


def _width_of(texts: Sequence[str], most: int) -> int:
    return max((cell_len(shortened(text, max(most, 1))) for text in texts), default=0)
