"""What each of the screen's views is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import ClassVar, Generic, TypeVar

from spa_core.progress import Progress
from tui.screens.race.board import Board
from tui.theme import Ink
from tui.widgets.line import Line

Finding = TypeVar("Finding")


class View(ABC, Generic[Finding]):
    """Its finding is worked out in the background, from the predictors that are ready."""

    name: str
    adjusts: ClassVar[str] = "threshold"
    """What ← and → change."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.first_row = 0

    def depends_on(self) -> Hashable:
        """What its finding depends on, besides the race's results."""
        return self.board.focus

    @abstractmethod
    def job(self) -> Callable[[Progress], Finding]:
        """Reads the board now, and returns the slow part, for any thread."""

    @abstractmethod
    def draw(self, ink: Ink, finding: Finding, width: int, height: int) -> list[Line]: ...
