"""Charts drawn by matplotlib, which is an optional extra."""

import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spa_core.analysis.chart import Axis, Chart, colour
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import Result
from spa_core.evaluation.statistics import headline_interval
from spa_core.extras import require
from spa_core.files import atomic_write
from spa_core.text import capitalised, visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("png", "svg", "pdf")
_PANEL = 5.2, 3.9  # inches
# Dashes tell the lines apart in black and white.
_DASHES: list[Any] = ["-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.2, 1.2, 1.2))]
_GREY = "#59636e"
_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.parse_math": False,  # a "$" in a name is a dollar
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "spa-tui",
    "savefig.dpi": 200,
}


def check_matplotlib() -> None:
    """Raise `InputError`, with the command that installs it, if matplotlib is missing."""
    require("matplotlib", "Plots")


def plot_format(path: str | Path) -> str:
    """The image format that a file's name asks for. Call it before long work, to fail early."""
    format = Path(path).suffix.lower().lstrip(".")
    if format not in FORMATS:
        raise InputError(f"Cannot plot to {path}: end its name in .png, .svg or .pdf.")
    check_matplotlib()
    return format


def save_plot(path: str | Path, charts: Sequence[Chart], ranked: Sequence[Result] = ()) -> None:
    """Draw the charts into one file, under the headline figures of any `ranked` results.

    If those are many, the lines of the first two stand out.

    >>> from tempfile import TemporaryDirectory
    >>> from spa_core import Curves, evaluate, read_log, save_report, write_events
    >>> curves = Curves(["top-k"])
    >>> evaluation = evaluate(read_log("editor"), ["fxl"], watch=curves)
    >>> with TemporaryDirectory() as folder:
    ...     save_plot(f"{folder}/top-k.svg", curves.charts, evaluation.ranked)
    ...     save_report(f"{folder}/all.html", evaluation, curves.charts, "spa-tui evaluate editor")
    ...     write_events(evaluation, f"{folder}/events.csv")
    """
    content = drawn(charts, plot_format(path), ranked)
    with atomic_write(path) as file:
        file.write(content)


def drawn(
    charts: Sequence[Chart], format: str, ranked: Sequence[Result] = (), *, ranking: bool = True
) -> bytes:
    """The content of `save_plot`'s file. Without `ranking`, only the charts."""
    check_matplotlib()
    from matplotlib import style
    from matplotlib.figure import Figure

    leading = [each.position for each in ranked[:2]] if len(ranked) > 3 else []
    ranked = ranked if ranking else ()
    columns = 2 if len(charts) > 1 else 1
    heights = [0.9 + 0.24 * len(ranked)] if ranked else []
    heights += [_PANEL[1]] * math.ceil(len(charts) / columns)
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        width = _PANEL[0] * columns if charts else 2 * _PANEL[0]
        figure = Figure((width, sum(heights)), layout="constrained")
        figure.get_layout_engine().set(hspace=0.05, wspace=0.05)  # type: ignore[union-attr,call-arg]
        panels = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        if ranked:
            _draw_ranking(panels[0].add_subplot(), ranked)
        lines: dict[str, Any] = {}
        for number, chart in enumerate(charts):
            if number % columns == 0:
                row = panels[number // columns + (1 if ranked else 0)]
                axes = row.subplots(1, min(columns, len(charts) - number), squeeze=False)[0]
            found = _draw(axes[number % columns], chart, leading)
            lines = lines or found
        if lines:
            across = min(len(lines), max(int(width / (0.7 + 0.075 * max(map(len, lines)))), 1))
            rows = math.ceil(len(lines) / across)
            figure.set_figheight(sum(heights) + 0.22 * rows)
            handles, across = list(lines.values()), math.ceil(len(lines) / rows)
            figure.legend(handles, list(lines), loc="outside lower center", ncols=across)
        content = io.BytesIO()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
        figure.savefig(content, format=format, metadata=undated)
    return content.getvalue()


def _draw(axes: "Axes", chart: Chart, leading: Sequence[int]) -> dict[str, Any]:
    """Draw one chart, and return its lines by label. Those at `leading` positions stand out."""
    lines = {}
    for series in chart.series:
        ink = colour(series.position, dark=False)
        size, alpha = (1.1, 0.6) if leading else (1.5, 1)
        dashes, layer = series.position % len(_DASHES), 2
        if series.position in leading:
            size, alpha, dashes, layer = 2.2, 1, leading.index(series.position), 3
        (lines[visible(series.label)],) = axes.plot(
            series.x,
            series.y,
            color=ink,
            alpha=alpha,
            linewidth=size,
            linestyle=_DASHES[dashes],
            marker="o" if len(series.x) <= 12 and not series.marker else "",
            markersize=size + 1,
            zorder=layer,
        )
        if series.marker:
            axes.plot(*series.marker, "o", c=ink, mec="white", ms=3 + 2 * size, zorder=layer + 2)
    if chart.diagonal:
        axes.plot([0, 1], [0, 1], color="#b4bcc6", linewidth=1, zorder=1)
    axes.set_title(visible(chart.title))
    has_points = any(len(series.x) for series in chart.series)
    for name, axis in (("x", chart.x), ("y", chart.y)):
        if axis.log and has_points:
            axes.set(**{f"{name}scale": "log"})
        _label(getattr(axes, f"{name}axis"), axis)
    return lines


def _draw_ranking(axes: "Axes", ranked: Sequence[Result]) -> None:
    figure = ranked[0].scoring.headline
    for row, result in enumerate(ranked):
        ink, rate = colour(result.position, dark=False), result.headline or 0
        interval = headline_interval(result)
        ends = (interval.low, interval.high) if interval else (rate, rate)
        axes.plot(ends, [row, row], color=ink, linewidth=2.5, solid_capstyle="butt")
        axes.plot(rate, row, "o", color=ink, markeredgecolor="white", markersize=7)
        text = figure.text(result.headline)
        axes.annotate(text, (ends[1], row), (7, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(ranked)), [visible(each.label) for each in ranked])
    axes.set_ylim(len(ranked) - 0.4, -0.6)
    axes.margins(x=0.08)
    axes.set_title(f"{capitalised(figure.label)}, with its 95% interval")
    _label(axes.xaxis, replace(Axis.of(figure), label=""))


def _label(drawn_axis: Any, axis: Axis) -> None:
    from matplotlib import ticker

    drawn_axis.set_label_text(axis.label)
    low, high = drawn_axis.get_view_interval()
    if drawn_axis.get_scale() == "log":
        if high < 1000 * low:
            drawn_axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        drawn_axis.set_minor_formatter(ticker.NullFormatter())
    elif axis.format == "count":
        drawn_axis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))

    def text(value: float, _: object) -> str:
        return "" if axis.format == "percent" and not -1e-9 < value < 1.001 else axis.text(value)

    drawn_axis.set_major_formatter(text)
