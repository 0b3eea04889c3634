"""The top line: what is open, where the cursor is, and how fast it moves."""

from textual import events

from spa_core.replay.playback import FLAT_OUT
from tui.screens.race.board import Board, BoardCanvas
from tui.widgets.line import Line, shortened


class StatusLine(BoardCanvas):
    def __init__(self, board: Board, mode: str, *, plays: bool = True) -> None:
        super().__init__(board, classes="top")
        self._mode, self._plays = mode, plays
        self._timeline = range(0)

    def draw(self, width: int, height: int) -> list[Line]:
        ink, race = self.ink, self.board.race
        start, stop = race.span
        line = Line(f" {self._mode} ", ink.chip)
        line.add(
            f" {shortened(self.board.subject.name, max(width // 5, 12), 'middle')} ", ink.strong
        )
        if len(race.users) > 1:
            name = shortened(race.users[race.user], max(width // 10, 6), "middle")
            place = f"{race.user + 1:,}/{len(race.users):,}"
            scope = "all, at" if race.viewed_user is None else "only"
            line.add(f" {scope} ", ink.muted).add(name, ink.text).add(f" {place} ", ink.muted)

        total = f"{stop - start:,}"
        right = Line(f" {race.cursor - start:>{len(total)},}", ink.text)
        right.add(f" / {total} ", ink.muted).extend(self._speed() if self._plays else Line())
        scoring = race.scoring
        settings = [f"top {scoring.top_k}"] * (width >= 110)
        settings += [f"threshold {scoring.threshold:g}"] * (width >= 110 or scoring.threshold > 0)
        settings += [f"warm-up {scoring.warmup:.0%}"] * (width >= 110 and scoring.warmup > 0)
        if settings:
            right.add(f" {' · '.join(settings)} ", ink.muted)
        room = width - line.width - right.width - 1
        self._timeline = range(line.width + 1, line.width + 1 + max(room, 0))
        if room > 2:
            line.add(" ").extend(self._bar(room))
        return [line.flush_right(right, width)]

    def _speed(self) -> Line:
        ink, playback = self.ink, self.board.playback
        speed = "flat out" if playback.speed == FLAT_OUT else f"{playback.speed:,}/s"
        line = Line(" ▶ ", ink.good) if playback.playing else Line(" ‖ ", ink.warning)
        return line.add(f"{speed} ", ink.text).clickable(self._toggle)

    def _toggle(self) -> None:
        self.board.playback.toggle()
        self.board.changed()

    def _bar(self, width: int) -> Line:
        ink, race = self.ink, self.board.race
        start, stop = race.span

        def cells(position: int) -> int:
            share = (
                (min(max(position, start), stop) - start) / (stop - start) if stop > start else 0
            )
            return round(share * (width - 1))

        played = cells(race.cursor)
        line = Line("━" * played + "●", ink.accent)
        line.add("━" * max(cells(race.computed) - played, 0), ink.faint)
        return line.pad(width, "╌", ink.faint)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.x in self._timeline:
            self.capture_mouse()
            self._seek_to(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._seek_to(event.x)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _seek_to(self, x: int) -> None:
        start, stop = self.board.race.span
        share = (x - self._timeline.start) / max(len(self._timeline) - 1, 1)
        self.board.seek(start + round(share * (stop - start)))
