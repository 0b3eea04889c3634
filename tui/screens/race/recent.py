"""The latest actions, leading up to the one being predicted."""

from functools import partial

from tui.screens.race.board import Board, BoardCanvas
from tui.widgets.line import Line, shortened


class RecentActions(BoardCanvas):
    def __init__(self, board: Board, *, revealing: bool = False) -> None:
        super().__init__(board)
        self._revealing = revealing

    def draw(self, width: int, height: int) -> list[Line]:
        ink, race, recent = self.ink, self.board.race, self.board.snapshot.recent
        opens = race.has_next and bool(race.question["opens"][0])
        coming = race.next_action if self._revealing else self.board.revealed
        line = Line(" ? ", ink.chip) if race.has_next else Line("end", ink.muted)
        if coming is not None:
            line.add(" = ", ink.muted).add(shortened(coming, width // 4, "middle"), ink.good)
        if race.state:
            line.add(" in ", ink.muted).add(shortened(race.state, width // 5, "middle"), ink.accent)
        if opens and recent:
            line.add(" a new session", ink.muted)
        if not recent:
            line.add("  the first action: nothing has been learned yet", ink.muted)

        for age, past in enumerate(reversed(recent)):
            style = ink.strong if age == 0 else ink.text if past.position >= 0 else ink.muted
            name = shortened(past.action, max(width // (3 if age == 0 else 5), 8), "middle")
            click = partial(self.board.seek, past.position) if past.position >= 0 else None
            item = Line().add(name, style, click)
            item.add(" ┃ " if opens else " › ", ink.accent if opens else ink.faint)
            if line.width + item.width > width - 4:
                line = Line("… ", ink.muted).extend(line)
                break
            line, opens = item.extend(line), past.opens
        return [Line(" ").extend(line)]
