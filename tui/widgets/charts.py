"""A `Chart` in the terminal, with its axes named."""

from collections.abc import Callable

import numpy as np
from rich.style import Style

from spa_core.analysis.chart import Chart, Series
from spa_core.compiler import Array
from tui.theme import Ink
from tui.widgets.line import Line, centred
from tui.widgets.plot import Axis, Curve, Mark, count_text, percent_axis, plot


def chart_lines(
    ink: Ink, chart: Chart, width: int, height: int, style_of: Callable[[Series], Style]
) -> list[Line]:
    """Later series are drawn over earlier ones."""
    series = [each for each in chart.series if len(each.x)]
    if not series:
        return centred("There is nothing to draw yet.", width, height, ink.muted)

    def placed(x: Array) -> Array:
        return np.log10(x) if chart.x.log else x

    named = len(chart.series) > 1
    curves = [Curve(placed(each.x), each.y, style_of(each), each.label * named) for each in series]
    marks = [
        Mark(float(placed(np.array(each.marker[0]))), each.marker[1], style_of(each))
        for each in series
        if each.marker
    ]
    every_x = np.concatenate([*(curve.x for curve in curves), [mark.x for mark in marks]])
    low, high = float(every_x.min()), float(every_x.max())
    x_axis = Axis(low, high, chart.x.text, whole=chart.x.format == "count")
    if chart.x.log:
        x_axis = Axis(low, high, lambda power: count_text(10**power), whole=True)
    elif chart.x.format == "percent":
        x_axis = Axis(0, 1, chart.x.text)
    if chart.diagonal:
        curves.insert(0, Curve(np.array([0.0, 1.0]), np.array([0.0, 1.0]), ink.faint))
    y_axis = percent_axis([*(curve.y for curve in curves), np.array([mark.y for mark in marks])])
    return [
        Line(f" ↑ {chart.y.label}", ink.muted),
        *plot(ink, width, height - 2, curves, x_axis, y_axis, marks),
        *centred(f"{chart.x.label} →", width, 1, ink.muted),
    ]
