"""The key that opens the patterns."""

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from textual.binding import BindingType

from tui.keys import key
from tui.screens.race.screen import RaceController

if TYPE_CHECKING:
    from tui.screens.race.patterns_view import PatternsView


class PatternsController(RaceController):
    """Opens the patterns, at the row where they were left."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "P",
            "patterns",
            "Show what is predictable",
            section="Deciding",
            bar="patterns",
        )
    ]

    @cached_property
    def _view(self) -> "PatternsView":
        from tui.screens.race.patterns_view import PatternsView

        return PatternsView(self.viewer)

    def action_patterns(self) -> None:
        """Open the decide screen at the patterns."""
        from tui.screens.race.decide import DecideScreen

        self.viewer.pause()
        self.screen.app.push_screen(DecideScreen(self.viewer, self._view))
