"""The two themes, and the styles that widgets draw with in each."""

from functools import cache

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from spa_core.analysis import chart

DARK = Theme(
    name="spa-dark",
    dark=True,
    background="#12151c",
    surface="#181c25",
    panel="#222835",
    foreground="#d9dee8",
    primary="#7cb7ff",
    secondary="#8d97ab",
    accent="#7cb7ff",
    success="#6fd08c",
    warning="#f0c062",
    error="#f4787f",
)
LIGHT = Theme(
    name="spa-light",
    dark=False,
    background="#fbfbf9",
    surface="#f2f3f2",
    panel="#e5e8ec",
    foreground="#232833",
    primary="#1c62c4",
    secondary="#5d6678",
    accent="#1c62c4",
    success="#1a7f3f",
    warning="#96620a",
    error="#c4303c",
)


class ThemeStyles:
    """One theme's text styles, by name. Meaning is never carried by colour alone."""

    def __init__(self, theme: Theme) -> None:
        self._background = Color.parse(str(theme.background))
        self._series = chart.DARK if theme.dark else chart.LIGHT
        self.text = Style(color=theme.foreground)
        self.strong = Style(color=theme.foreground, bold=True)
        self.muted = Style(color=theme.secondary)
        self.faint = Style(color=self.tint(str(theme.secondary), 0.42))
        self.track = Style(color=self.tint(str(theme.secondary), 0.24))
        self.accent = Style(color=theme.primary)
        self.cursor = Style(color=self.tint(str(theme.primary), 0.6))
        self.key = Style(color=theme.primary, bold=True)
        self.good = Style(color=theme.success)
        self.quietly_good = Style(color=self.tint(str(theme.success), 0.7))
        self.warning = Style(color=theme.warning)
        self.bad = Style(color=theme.error)
        self.reversed = Style(bgcolor=theme.background, bold=True, reverse=True)
        self.chip = self.accent + self.reversed
        self.band = Style(bgcolor=theme.panel)
        """Behind headings and bars."""
        self.selected = Style(bgcolor=self.tint(str(theme.primary), 0.13))
        self.keycap = Style(bgcolor=self.tint(str(theme.secondary), 0.34))
        """Behind a character that was typed."""
        self._styles: dict[tuple[int, float, bool], Style] = {}

    def tint(self, colour: str, strength: float) -> str:
        """`colour`, faded toward the background."""
        return self._background.blend(Color.parse(colour), strength).hex

    def series(self, number: int, strength: float = 1.0, *, bold: bool = False) -> Style:
        """The colour of a predictor, or of anything else that is one of several."""
        key = number % len(self._series), strength, bold
        if key not in self._styles:
            self._styles[key] = Style(color=self.tint(self._series[key[0]], strength), bold=bold)
        return self._styles[key]


@cache
def theme_styles(dark: bool) -> ThemeStyles:
    """The styles of the dark theme, or else of the light one."""
    return ThemeStyles(DARK if dark else LIGHT)
