"""What to try in live entry, while the predictors have learned nothing."""

from tui.screens.race.viewer import RaceCanvas
from tui.widgets.line import Line, centred

ROUTINE = ("open", "edit", "test", "save")
ROUNDS = 3
ADVICE = f"Try {', '.join(ROUTINE)} three times. Then change a step, and see who adapts."
"""The same in one line, for the first rounds."""


class Welcome(RaceCanvas):
    """Stands in for the predictions until there is a first action."""

    def draw(self, width: int, height: int) -> list[Line]:
        theme, routine = self.theme, Line()
        for number, action in enumerate(ROUTINE):
            routine.add(" › " if number else "", theme.muted).add(f" {action} ", theme.chip)
        opening = "Type an action, which can be any word, and press Enter."
        ending = "Then change one step, and see which predictor adapts first."
        lines = [
            *centred(opening, width, 0, theme.strong),
            *centred("Try this routine three times:", width, 0, theme.text),
            Line(),
            Line().pad((width - routine.width) // 2).extend(routine),
            Line(),
            *centred(ending, width, 0, theme.text),
        ]
        lines = lines if len(lines) <= height else [line for line in lines if line.width]
        return [*(Line() for _ in range((height - len(lines)) // 2)), *lines]
