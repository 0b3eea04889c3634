"""Jumping to the events worth a look."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.binding import BindingType

from spa_core.errors import InputError
from spa_core.replay import finding
from tui.keys import key
from tui.screens.prompt import Prompt, matching
from tui.screens.race.transport import TransportScreen

_finding = partial(key, section="Finding")


class FindingScreen(TransportScreen):
    """A jump stops just before the event, and shows what is about to come."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _finding("m", "miss(1)", "Jump to this predictor's next miss", bar="next miss"),
        _finding("M", "miss(-1)", "Jump to its previous miss"),
        _finding("v", "disagreement(1)", "Jump to its next disagreement with its rival"),
        _finding("V", "disagreement(-1)", "Jump to their previous disagreement"),
        _finding("r", "rival", "Choose its rival (otherwise the best of the others)"),
        _finding("/", "find", "Jump to the next occurrence of an action", bar="find"),
        _finding("n", "again(1)", "Jump to that action's next occurrence"),
        _finding("N", "again(-1)", "Jump to its previous occurrence"),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("disagreement", "rival"):
            return len(self.board.race.lanes) > 1
        return super().check_action(action, parameters)

    def action_miss(self, step: int) -> None:
        self._jump(partial(finding.next_miss, self.board.race, self.board.focus, step))

    def action_disagreement(self, step: int) -> None:
        board = self.board
        if board.rival is not board.rival_view.lane:
            board.rival = board.rival_view.lane  # or it would change with the ranking at each jump
            self.tell(f"Looking for disagreements with {board.rival_view.label}. r picks another.")
        self._jump(partial(finding.next_disagreement, board.race, board.focus, board.rival, step))

    def action_rival(self) -> None:
        board = self.board
        others = {view.label: view.lane for view in board.rivals}

        def choose(label: str) -> None:
            if label not in others:
                raise InputError("No other predictor has that name.")
            board.choose_rival(others[label])

        hint = "For jumping to disagreements, and for comparing."
        title = f"The rival of {board.focused.label}"
        self.app.push_screen(Prompt(title, hint, choose, choices=matching(list(others))))

    def action_find(self) -> None:
        def find(action: str) -> None:
            self.board.sought = action
            self._go(finding.next_occurrence(self.board.race, action, 1))

        choices = matching(self.board.race.names.actions.names)
        hint = "Afterwards, n and N jump to its next and previous occurrence."
        self.app.push_screen(Prompt("Find an action", hint, find, choices=choices))

    def action_again(self, step: int) -> None:
        if self.board.sought is None:
            self.action_find()
        else:
            self._jump(partial(finding.next_occurrence, self.board.race, self.board.sought, step))

    def _jump(self, search: Callable[[], int]) -> None:
        try:
            self._go(search())
        except InputError as error:
            self.tell(str(error))

    def _go(self, position: int) -> None:
        self.pause()
        self.board.revealed_at = position
        self.board.seek(position)
