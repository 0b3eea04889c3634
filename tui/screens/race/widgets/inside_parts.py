"""The drawings that all algorithms' insides share: bars, a table, a trie, matches and changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style

from spa_core.predictors.inside import (
    COUNT,
    Bars,
    ContextRow,
    Inside,
    Match,
    Matches,
    NamedNumber,
    Part,
    RowFollower,
    Rows,
    Trie,
)
from tui.screens.race.widgets.contexts import chain, phrase
from tui.theme import ThemeStyles
from tui.widgets.line import Line, fitted, shortened
from tui.widgets.names import ShortNames

MARK = "▲"
"""Beside whatever the last action made, counted or lengthened."""
_STACKED_FROM = 24  # cells; with fewer, followers are listed instead of drawn to scale
_LONGEST_BAR = 40
_MOST_WORDED = 5  # rows of a table whose contexts are sentences; nobody reads more


class _Column(NamedTuple):
    """Figures at the right of a table."""

    heading: str
    cells: list[Line]

    @property
    def width(self) -> int:
        return max(cell_len(self.heading), *(cell.width for cell in self.cells)) + 2


def height_of(part: Part) -> int:
    """The lines that a part could fill, with its title."""
    if isinstance(part, Matches):
        return 2 + max(len(part.matches), 1)
    if isinstance(part, Bars):
        return 1 + max(len(_visible(part)), 1)
    return 1 + max(min(len(part.rows), _most_rows(part) + 1), 1)  # one line stands for the rest


def _most_rows(part: Rows) -> int:
    return _MOST_WORDED if is_worded(part) else len(part.rows)


def is_worded(part: Part) -> bool:
    """Whether its contexts are put in words, as they are more than runs of actions."""
    return isinstance(part, Rows) and any(row.source for row in part.rows)


@dataclass(frozen=True)
class PartPainter:
    """Draws parts in one predictor's colour, with its `chosen` candidate standing out."""

    theme: ThemeStyles
    names: ShortNames
    colour: int
    chosen: str | None
    inside: Inside
    terms: set[str] = field(default_factory=set)
    """The headings and marks that it has drawn, for the legend."""

    def lines(self, part: Part, width: int, height: int) -> list[Line]:
        """A part, as the kind of drawing that it asks for."""
        if isinstance(part, Matches):
            return self._matches(part, width, height)
        if not isinstance(part, Bars):
            return self._table(part, width, min(height, height_of(part)))
        title = self._title(part.title, width)
        if any(each.before is not None for each in part.rows[0].followers):
            what = self._what_changed(width - title.width - 3)
            title.add(f"   {what}", self.theme.good).pad(width)
        return [title, *self._bars(part, width, height - 1)]

    def _what_changed(self, room: int, where: str = "") -> str:
        name = self.inside.last_action or ""
        name = phrase(name, [name], max(room // 2, 16))
        if self.inside.is_of_this_session:
            full, briefer = f"{MARK} what {name} changed", [f"{MARK} changed"]
        else:
            full = f"{MARK} what {name}, in another session, changed"
            briefer = [f"{MARK} changed in another session", f"{MARK} another session"]
        return fitted(room, full + where, full, *briefer)

    def change_lines(self, part: Rows, width: int, height: int) -> list[Line]:
        """The rows that the last action changed, with their values before and after."""
        theme, action = self.theme, self.inside.last_action or ""
        if isinstance(part, Bars):
            name = chain(self.names, part.rows[0].context, max(width // 4, 9))
            title = self._what_changed(width - 1, f" after {name}" if name else "")
            bars = replace(self, chosen=action)._bars(part, width, height - 1)
            return [Line(f" {title}", theme.good), *bars]
        rows = _strongest(part.rows, min(height - 1, _most_rows(part)))
        nothing = RowFollower(action, 0.0, before=0.0)
        own = [next((f for f in row.followers if f.action == action), nothing) for row in rows]
        name = "its count" if part.format == COUNT else "its weight"
        columns = [_Column(name, [self._from_to(each, part.format) for each in own])]
        columns += self._figures(rows, only_changed=True)
        while len(columns) > 1 and sum(column.width for column in columns) > width * 2 // 5:
            columns.pop()
        room = width - sum(column.width for column in columns) - 1
        labels = _aligned([self._context(part, row, room, "previous") for row in rows])
        length = min(room - labels[0].width - 2, 24)
        if length >= 8:
            for label, row, each in zip(labels, rows, own, strict=True):
                label.add("  ").extend(self._bar(each, row.total, length, is_chosen=True))
        some = f" ({len(rows)} of {len(part.rows)} rows)" if len(rows) < len(part.rows) else ""
        title = self._what_changed(room - 1, some)
        return self._with_columns(Line(f" {title}", theme.good), labels, columns, width)

    # Bars

    def _bars(self, part: Rows, width: int, height: int) -> list[Line]:
        theme, chosen = self.theme, self.chosen
        marked = [f for f in part.rows[0].followers if f.action == chosen or _has_grown(f)]
        listed = [f for f in _visible(part) if f not in marked][: max(height - len(marked), 0)]
        shown = [f for f in part.rows[0].followers if f in marked or f in listed][:height]
        if not shown:
            return [Line(" Nothing yet.", theme.muted)]
        figures = [self._from_to(each, part.format) for each in shown]
        note = " copied" if any(each.is_inherited for each in shown) else ""
        self.terms.add(note.strip())
        figure_width = max(figure.width for figure in figures)
        room = width - figure_width - len(note) - 4
        name_width = min(max(cell_len(each.action) for each in shown), room * 3 // 5)
        longest = max(max(each.value, each.before or 0) for each in shown)
        length, lines = min(room - name_width, _LONGEST_BAR), []
        for each, figure in zip(shown, figures, strict=True):
            is_chosen = each.action == chosen
            name = self.names.fit(each.action, name_width)
            line = Line(" ").cell(name, name_width, self._text(is_chosen))
            line.add(" ").extend(self._bar(each, longest, length, is_chosen=is_chosen))
            line.flush_right(figure, line.width + figure_width + 1)
            lines.append(line.add(note if each.is_inherited else "", theme.muted))
        return lines

    def _bar(self, follower: RowFollower, whole: float, length: int, *, is_chosen: bool) -> Line:
        """What it has gained since `before` is solid, and what has faded is dotted."""
        theme, style = self.theme, self.theme.series(self.colour, 1.0 if is_chosen else 0.55)
        if follower.before is None:
            return Line().meter(follower.value / whole, length, style, theme.track)
        now, was = (
            min(round(length * n / whole), length) for n in (follower.value, follower.before)
        )
        if _has_grown(follower):
            now = max(now, 1)
            was = min(was, now - 1)
        if now != was:
            self.terms.add("■" if now > was else "╍")
        line = Line("━" * min(now, was), style).add("■" * (now - was), theme.good)
        return line.add("╍" * (was - now), theme.bad).pad(length, "─", theme.track)

    def _from_to(self, each: RowFollower | NamedNumber, format: str) -> Line:
        theme, text = self.theme, f"{each.value:{format}}"
        if each.before is None or f"{each.before:{format}}" == text:
            return Line(text, theme.text)
        style = theme.good if each.value > each.before else theme.text
        return Line(f"{each.before:{format}} → ", theme.muted).add(text, style)

    # Tables and tries

    def _table(self, part: Rows, width: int, height: int) -> list[Line]:
        theme, is_cut = self.theme, len(part.rows) >= height > 3
        rows = _strongest(part.rows, height - (2 if is_cut else 1))
        if not rows:
            return [self._title(part.title, width), Line(" None applies here.", theme.muted)]
        columns = self._figures(rows) if width >= (110 if is_worded(part) else 56) else []
        if any(row.escape is not None for row in rows):
            arrow = "↓" if rows[0].context else "↑"
            escapes = ["" if r.escape is None else f"{arrow}{_percent(r.escape):>4}" for r in rows]
            columns.append(_Column("escape", [Line(each, theme.warning) for each in escapes]))
        if part.has_shares:
            columns.append(_Column("share", [self._share(row.share, width) for row in rows]))
        room = width - sum(column.width for column in columns) - 1
        strongest = (_needed(row.followers[0], part.format) for row in rows if row.followers)
        most = min(max(room - max(strongest, default=0) - 1, room // 2), room * 3 // 4)
        most = most if is_worded(part) else min(most, room * 3 // 5)
        if isinstance(part, Trie):
            labels = _aligned([self._branch(rows, at, most) for at in range(len(rows))])
        else:
            labels = _aligned([self._context(part, row, most, "last") for row in rows])
        title = self._title(part.title, room)
        start = max(labels[0].width, min(title.width, room // 2)) + 1
        what = " what followed", "how often" if part.format != ".2f" else "by weight"
        if title.width < start and start + len(what[0]) <= room:
            title.pad(start).add(fitted(room - start, ", ".join(what), what[0]), theme.muted)
        for label, row in zip(labels, rows, strict=True):
            label.pad(start).extend(self._followers(row, part.format, room - start))
        lines = self._with_columns(title, labels, columns, width)
        if is_cut:
            rest = sum(row.share for row in part.rows) - sum(row.share for row in rows)
            more = Line(f" and {len(part.rows) - len(rows)} more", theme.muted)
            share = f"{_percent(rest)} " if part.has_shares else ""
            lines.append(more.flush_right(Line(share, theme.muted), width))
        return lines

    def _figures(self, rows: Sequence[ContextRow], *, only_changed: bool = False) -> list[_Column]:
        return [
            _Column(same[0].name, [self._from_to(each, each.format) for each in same])
            for same in zip(*(row.figures for row in rows), strict=True)
            if not only_changed or any(each.before not in (None, each.value) for each in same)
        ]

    def _with_columns(
        self, heading: Line, lines: list[Line], columns: list[_Column], width: int
    ) -> list[Line]:
        for line in heading, *lines:
            line.pad(width - sum(column.width for column in columns) - 1)
        for column in columns:
            self.terms.add(column.heading)
            heading.cell(column.heading, column.width, self.theme.muted, right=True)
            for line, cell in zip(lines, column.cells, strict=True):
                line.flush_right(cell, line.width + column.width)
        return [heading, *lines]

    def _share(self, share: float, width: int) -> Line:
        theme, length = self.theme, 8 if width >= 90 else 0
        line = Line().meter(share, length, theme.series(self.colour), theme.track)
        return line.add(_percent(share).rjust(5 if length else 4), self._plain(share))

    def _context(self, part: Rows, row: ContextRow, room: int, which: str) -> Line:
        """Its length and its actions, or else its words, which may say only `which` they are."""
        theme, style = self.theme, self._plain(row.share)
        if row.source:
            source = row.source if room >= 48 else row.source.removeprefix("after ")
            return Line(" ").add(phrase(source, row.context, room - 1, which), style)
        line = Line(f" {len(row.context):>2} ", theme.muted)
        mark = self._mark(row.is_changed, "new")
        text = chain(self.names, row.context, room - line.width - mark.width)
        return line.add(text or ("root" if isinstance(part, Trie) else "overall"), style).extend(
            mark
        )

    def _branch(self, rows: Sequence[ContextRow], at: int, room: int) -> Line:
        """From the root to its node. What it shares with the line above is not repeated."""
        theme, row, edge = self.theme, rows[at], self.theme.series(self.colour, 0.55)
        if not row.context:
            return Line(" ● ", theme.series(self.colour)).add("root", self._plain(row.share))
        first, lead = 0, " ├─ " if at else " ┌─ "
        if at and rows[at - 1].context == row.context[:-1]:
            first = len(row.context) - 1
            lead = " " * min(1 + 2 * first, room // 3) + "└─ "
        counts = [f" {count:,}" for count in row.counts] or [""] * len(row.context)
        line, mark = Line(lead, edge), self._mark(row.is_changed, "counted")
        for place in range(first, len(row.context)):
            line.add(" ─ " if place > first else "", edge)
            line.add(row.context[place], self._plain(row.share)).add(counts[place], theme.muted)
        if line.width + mark.width > room:
            spare = room - len(lead + counts[-1]) - mark.width
            text = chain(self.names, row.context[first:], spare, " ─ ")
            line = Line(lead, edge).add(text, self._plain(row.share))
            line.add(counts[-1] if text.endswith(row.context[-1][-4:]) else "", theme.muted)
        return line.extend(mark)

    def _followers(self, row: ContextRow, format: str, width: int) -> Line:
        """Drawn to scale, if the strongest then has room for its name and figure."""
        theme = self.theme
        if not row.followers:
            return Line(fitted(width, " nothing yet", " none"), theme.muted)
        strongest = row.followers[0]
        needed = _needed(strongest, format)
        is_cramped = width < _STACKED_FROM or (width - 1) * strongest.value / row.total < needed
        if is_cramped or row.followers[-1].value < row.least:
            return self._listed(row, format, width)
        line, done = Line(" "), 0.0
        for each in row.followers:
            done, is_chosen = done + each.value, each.action == self.chosen
            cells = min(1 + round((width - 1) * done / row.total), width) - line.width
            cells = min(max(cells, 1), width - line.width)
            if cells < (1 if is_chosen else 2):
                continue
            edge, style = theme.muted + theme.band, self._plain(row.share) + theme.band
            if is_chosen:
                tint = Style(bgcolor=theme.series(self.colour, 0.32 if row.share else 0.16).color)
                edge, style = theme.series(self.colour) + tint, theme.strong + tint
            figure = f" {each.value:{format}}"
            texts = each.action + figure, each.action, ""
            text = next(text for text in texts if cell_len(text) < cells)
            line.add("▏", edge).cell(text, cells - 1, style)
        return line.pad(width, "·", theme.faint)

    def _listed(self, row: ContextRow, format: str, width: int) -> Line:
        line = Line()
        for each in row.followers:
            is_ignored = each.value < row.least
            figure = f" ({each.value:{format}})" if is_ignored else f" {each.value:{format}}"
            gap = "  " if line.width else " "
            room = width - line.width - len(gap)
            if line.width and cell_len(each.action + figure) > room:
                rest = fitted(width - line.width, f" … of {row.total:{format}}", " …", "")
                return line.add(rest, self.theme.muted)
            text = self.names.fit(each.action, room - len(figure)) + figure
            if is_ignored:
                self.terms.add("( )")
            style = self.theme.muted if is_ignored else self._text(each.action == self.chosen)
            line.add(gap + text.removesuffix(figure), style).add(figure, self.theme.muted)
        return line

    # Matches

    def _matches(self, part: Matches, width: int, height: int) -> list[Line]:
        theme, matches = self.theme, part.matches[: max(height - 2, 1)]
        if not matches:
            return [self._title(part.title, width), Line(" Nothing matches yet.", theme.muted)]
        labels = [f" {m.label}, {sum(is_same for _, is_same in m.lead)} long" for m in matches]
        labels = labels if width >= 70 else [f" {match.label}" for match in matches]
        label_width = max(map(cell_len, labels)) + 1
        vote_width = max(sum(cell_len(each) + 1 for each in m.followers) for m in matches) + 3
        vote_width = min(vote_width, width // 3)
        leads = [[(each, True) for each in part.present], *(match.lead for match in matches)]

        widths: list[int] = []  # from the last action backwards
        for back in range(1, max(len(lead) for lead in leads[1:]) + 1):
            longest = max(cell_len(lead[-back][0]) for lead in leads if len(lead) >= back)
            wanted = min(longest, max(width // 5, 9)) + 1
            if label_width + sum(widths) + wanted + vote_width + 1 > width:
                break
            widths.append(wanted)

        def lined_up(label: str, lead: Sequence[tuple[str, bool]], style: Style) -> Line:
            line = Line().cell(label, label_width, theme.muted)
            for back in range(len(widths), 0, -1):
                name, is_same = lead[-back] if back <= len(lead) else ("", False)
                shade = style if is_same else theme.faint
                line.cell(self.names.fit(name, widths[back - 1] - 1), widths[back - 1], shade)
            return line.add("│", theme.muted)

        now = lined_up(" now", leads[0], theme.strong).add(" ").add(" ? ", theme.chip)
        lines = [self._title(part.title, width), now]
        for label, match in zip(labels, matches, strict=True):
            line = lined_up(label, match.lead, theme.series(self.colour, 0.8))
            lines.append(line.extend(self._votes(match, vote_width)))
        if len(matches) < len(part.matches) and len(matches) > 1:
            lines[-1] = Line(f" and {len(part.matches) - len(matches) + 1} more", theme.muted)
        return lines

    def _votes(self, match: Match, width: int) -> Line:
        line, chosen_style = Line(), self.theme.series(self.colour) + self.theme.reversed
        for action in match.followers:
            if (room := width - line.width - 3) < min(cell_len(action), 4):
                break
            style = chosen_style if action == self.chosen else self.theme.text
            line.add(" ").add(self.names.fit(action, room), style)
        return line.extend(self._mark(match.is_changed, "right"))

    # Text

    def _title(self, title: str, width: int) -> Line:
        return Line(" ").add(shortened(title, width - 1), self.theme.accent)

    def _mark(self, is_marked: bool, meaning: str) -> Line:
        if not is_marked:
            return Line()
        self.terms.add(f"{MARK} {meaning}")
        return Line(f" {MARK}", self.theme.good)

    def _text(self, is_chosen: bool) -> Style:
        return self.theme.series(self.colour, bold=True) if is_chosen else self.theme.text

    def _plain(self, share: float) -> Style:
        return self.theme.text if share else self.theme.muted


def _needed(follower: RowFollower, format: str) -> int:
    """The cells for its whole name and its figure."""
    return cell_len(f" {follower.action} {follower.value:{format}} ")


def _aligned(lines: list[Line]) -> list[Line]:
    width = max(line.width for line in lines)
    return [line.pad(width) for line in lines]


def _visible(bars: Rows) -> list[RowFollower]:
    """The followers whose figures would not read as zero."""
    zero = f"{0:{bars.format}}"
    return [
        f for f in bars.rows[0].followers if f"{max(f.value, f.before or 0):{bars.format}}" != zero
    ]


def _has_grown(follower: RowFollower) -> bool:
    return follower.before is not None and follower.value > follower.before


def _strongest(rows: Sequence[ContextRow], count: int) -> list[ContextRow]:
    """The `count` rows with the largest shares, in their order."""
    kept = sorted(range(len(rows)), key=lambda at: -round(rows[at].share, 3))[: max(count, 1)]
    return [rows[at] for at in sorted(kept)]


def _percent(share: float) -> str:
    """A whole percentage that is 0 or 100 only if that is exact."""
    if 1e-12 < share < 0.005 or 0.995 <= share < 1 - 1e-12:
        return "<1%" if share < 0.5 else ">99%"
    return f"{abs(share):.0%}"
