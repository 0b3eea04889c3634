"""The predictors' colours, by position in the line-up: the same on the screen and in plots."""

DARK = (
    *("#4cc9f0", "#ffb347", "#7bdc82", "#ff7ab8", "#b69cff", "#f2e863"),
    *("#ff7a66", "#3fd6bd", "#6f9bff", "#c9a585", "#e58cf5", "#b4bcc6"),
)
"""For dark backgrounds."""
LIGHT = (
    *("#0277a8", "#b85c00", "#2a7f2e", "#c2247c", "#6f42d6", "#807300"),
    *("#cc2f1b", "#007d6e", "#2a4bc0", "#7a5033", "#9c27b0", "#59636e"),
)
"""The same hues, for light backgrounds."""


def colour(position: int, *, dark: bool) -> str:
    """The colour of a line-up's predictor. A very long line-up starts over."""
    colours = DARK if dark else LIGHT
    return colours[position % len(colours)]
