"""The top line: what is open, where the cursor is, and how fast it moves."""

from spa_core.replay.playback import FLAT_OUT
from tui.screens.race.board import Board
from tui.widgets.line import Line, shortened
from tui.widgets.timeline import Timeline


class StatusLine(Timeline):
    def __init__(self, board: Board, mode: str, *, plays: bool = True) -> None:
        super().__init__()
        self.board, self._mode, self._plays = board, mode, plays

    def draw(self, width: int, height: int) -> list[Line]:
        ink, race, playback = self.ink, self.board.race, self.board.playback
        start, stop = race.span
        left = self.heading(self._mode, self.board.subject.name, width)
        if len(race.users) > 1:
            name = shortened(race.users[race.user], max(width // 10, 8), "middle")
            place, alone = f"{race.user + 1:,}/{len(race.users):,}", race.viewed_user is not None
            left.add(" only " if alone else " all, at ", ink.muted)
            if width >= 100:
                left.add(name, ink.text).add(f" {place} ", ink.muted)
            else:
                left.add(f"{name if alone else place} ", ink.text)

        total = f"{stop - start:,}"
        right = Line(f" {race.cursor - start:>{len(total)},}", ink.text)
        right.add(f" / {total} ", ink.muted)
        if self._mode == "follow" and race.cursor == stop:
            right.add(" ● following ", ink.good)
        elif self._plays:
            speed = "flat out" if playback.speed == FLAT_OUT else f"{playback.speed:,}/s"
            right.extend(self.pace(playback.playing, speed, self._toggle))
        for setting in self._settings(every=width >= 110):
            if left.width + right.width + len(setting) + 2 <= width:
                right.add(f" {setting} ", ink.muted)

        def share(position: int) -> float:
            return (min(max(position, start), stop) - start) / max(stop - start, 1)

        return [self.around(left, right, width, share(race.cursor), share(race.computed))]

    def _settings(self, every: bool) -> list[str]:
        scoring = self.board.race.scoring
        return [
            *[f"top {scoring.top_k}"] * every,
            *[f"{'threshold' if every else 't ='} {scoring.threshold:g}"]
            * (every or scoring.threshold > 0),
            *[f"warm-up {scoring.warmup:.0%}"] * (scoring.warmup > 0),
        ]

    def _toggle(self) -> None:
        self.board.playback.toggle()
        self.board.changed()

    def seek(self, share: float) -> None:
        start, stop = self.board.race.span
        self.board.seek(start + round(share * (stop - start)))
