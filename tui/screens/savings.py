"""The answer to "how much typing would I save?": figures from a history, and none of its lines."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from spa_core.evaluation.evaluate import Evaluation, Result
from spa_core.evaluation.statistics import headline_interval
from spa_core.logs.formats.history_files import is_from_zsh
from spa_core.text import counted, percent
from tui import clipboard
from tui.keys import key
from tui.screens.base import BaseScreen
from tui.screens.work import Opener, open_screen
from tui.theme import ThemeStyles
from tui.widgets.bars import KeyBar
from tui.widgets.canvas import Drawing
from tui.widgets.line import Line, paragraph, shortened
from tui.zsh import ONLY_IN_ZSH, ZSH_HOOK

COMPARED = {
    "mixer": "what spa-tui suggests",
    "recent": "zsh-autosuggestions' default",
    "after-last": "its match_prev_cmd",
    "frecency": "often and lately used",
}
"""The predictors whose savings are shown, each with what it stands for."""
WARMUP = 0.2
_WIDTH = 78


class SavingsScreen(BaseScreen):
    """Sets Mixer's saving beside that of zsh's default, and says how to turn it on."""

    ABOUT = (
        "Your history was entered again, key by key, with a suggestion before every key. One key "
        "takes the suggestion, or its next word, if that is right. Each predictor knew only the "
        "lines before. Nothing was stored, and nothing leaves this machine."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key("l", "lines", "Show your whole lines, in a replay", bar="show my lines"),
        key("c", "copy", "Copy the line for ~/.zshrc", bar="copy the zsh line"),
    ]

    def __init__(self, evaluation: Evaluation, name: str, replay: Opener) -> None:
        super().__init__()
        self.results = {each.predictor.name: each for each in evaluation.results}
        self._history, self._replay = name, replay
        self._uses_zsh = is_from_zsh(evaluation.log.format)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._uses_zsh if action == "copy" else super().check_action(action, parameters)

    def compose(self) -> ComposeResult:
        yield Drawing(self._draw)
        yield KeyBar()

    def _draw(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        inner = min(width, _WIDTH)
        lines = self._answer(theme)
        for block in self._bars, self._method, self._how_to:
            lines += [Line(), *block(theme, inner)]
        above = [Line() for _ in range((height - len(lines)) * 2 // 5)]
        return above + [Line().pad((width - inner) // 2).extend(line) for line in lines]

    def _answer(self, theme: ThemeStyles) -> list[Line]:
        ours, usual = (_saved(self.results[name]) for name in ("mixer", "recent"))
        answer = Line(" ").add(f" {percent(ours, 0)} ", theme.chip)
        answer.add(" of your keystrokes", theme.strong)
        answer.add(f", where zsh's default would save {percent(usual, 0)}.", theme.text)
        return [Line(" How much typing would I save?", theme.strong), Line(), answer]

    def _bars(self, theme: ThemeStyles, width: int) -> list[Line]:
        lines = []
        for name, meaning in COMPARED.items():
            result, is_ours = self.results[name], name == "mixer"
            interval = headline_interval(result)
            line = Line(" ").cell(result.label, 11, theme.key if is_ours else theme.text)
            line.cell(meaning, 29 if width >= 70 else 0, theme.muted)
            bar = theme.accent if is_ours else theme.muted
            line.meter(_saved(result), width - line.width - 14, bar, theme.track)
            figure = theme.strong if is_ours else theme.text
            line.cell(percent(_saved(result)), 7, figure, right=True)
            margin = f" ±{100 * interval.margin:.1f}" if interval else ""
            lines.append(line.add(margin, theme.muted))
        return lines

    def _method(self, theme: ThemeStyles, width: int) -> list[Line]:
        lines = counted(self.results["mixer"].metrics.scored, "line")
        text = (
            f"Measured on the last {lines} of {shortened(self._history, 40, 'middle')}, each "
            "suggested from those before it. One key takes a suggestion or its next word. "
            "None of your lines is shown until you press l."
        )
        return paragraph(text, width, theme.muted)

    def _how_to(self, theme: ThemeStyles, width: int) -> list[Line]:
        if not self._uses_zsh:
            return paragraph(ONLY_IN_ZSH, width, theme.text)
        hook = Line("   ").add(f"  {ZSH_HOOK}  ", theme.accent + theme.band, self.action_copy)
        where = "Add this line to ~/.zshrc, after zsh-autosuggestions is loaded:"
        title = Line(" To turn it on in zsh", theme.strong)
        return [title, *paragraph(where, width, theme.text), Line(), hook]

    def action_lines(self) -> None:
        """Replay the history in the typing view."""
        open_screen(self.app, self._replay)

    def action_copy(self) -> None:
        """Copy the line that turns suggestions on."""
        clipboard.copy(self.app, ZSH_HOOK)


def _saved(result: Result) -> float:
    return result.metrics.keystrokes_saved or 0.0
