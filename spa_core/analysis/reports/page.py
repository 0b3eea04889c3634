"""An evaluation as one web page that needs no other file, no script and no network."""

import html
from base64 import b64encode
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from string import Template

from spa_core.analysis.advice import advice_for
from spa_core.analysis.chart import Chart, colour
from spa_core.analysis.compare import against_leader, lead_verdict
from spa_core.analysis.leaderboard import (
    further_columns,
    leaderboard,
    nothing_to_ship,
    remarks,
    subtitle,
)
from spa_core.analysis.patterns import Patterns, find_patterns, wording
from spa_core.analysis.reports.plots import check_matplotlib, drawn
from spa_core.analysis.reports.python import Inputs, Preprocessing, Shipment
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import Evaluation, Result
from spa_core.files import atomic_write, check_output
from spa_core.logs.describe import reading_notes
from spa_core.progress import Progress, silent
from spa_core.text import visible

_NO_COMMANDS = (
    "<p>This page is for sharing, so it names none of a shell's commands. "
    "<code>spa-tui patterns</code> lists their rules.</p>"
)
_MOST_PATTERNS = {"rules": 8, "routines": 4, "repeats": 3}


def check_report(path: Path) -> None:
    """Raise `InputError` if no report can be saved there. Call it before long work."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page: end the name {path} in .html.")
    check_output(path)
    check_matplotlib()


def save_report(
    path: str | Path,
    evaluation: Evaluation,
    charts: Sequence[Chart],
    command: str,
    preprocessing: Preprocessing | None = None,
    progress: Progress = silent,
) -> None:
    """The log's patterns, the leaderboard, the verdict, the charts and the `command` for them.

    `preprocessing` tells the page's Python what the log does not, such as its pretraining log.
    `save_plot` has an example.
    """
    setup, log, ranked = evaluation.setup, evaluation.log, evaluation.ranked
    columns = leaderboard(evaluation) | further_columns(evaluation)
    comparisons = against_leader(evaluation.results)
    rows = [
        f'<tr><th scope="row"><i style="background:{colour(result.position, dark=False)}"></i>'
        f"{_text(cells[0])}</th>{''.join(_tag('td', cell) for cell in cells[1:])}</tr>"
        for result, *cells in zip(ranked, *columns.values(), strict=True)
    ]
    verdict = lead_verdict(comparisons)
    notes = [each for each in reading_notes(log) if each != verdict]
    pretrained = bool(len(evaluation.stream.pretraining))
    advice = advice_for(log, setup.scoring, pretrained or bool(setup.base), setup.entries)
    notes += [each.text for each in advice]
    notes += filter(None, [remarks(evaluation)])
    notes += [str(failure.error) for failure in evaluation.failures]
    if preprocessing is None:
        pretrain = "PRETRAINING_LOG" if pretrained else None
        preprocessing = Preprocessing.of(log, pretrain=pretrain)
    leader, inputs = ranked[0], Inputs.of(evaluation.stream)
    python = Shipment(leader.predictor, leader.scoring, inputs, preprocessing).python()
    if leader.misses_target:
        python = [f"# {nothing_to_ship(leader.label, leader.scoring.target_accuracy or 0)}"]
    patterns = _NO_COMMANDS if log.commands else _patterns(find_patterns(log, progress=progress))
    progress("Drawing the charts", None)
    page = Template(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    content = page.substitute(
        name=_text(log.name),
        sizes=_text(subtitle(log, setup.scoring)),
        verdict=_tag('p class="verdict"', verdict) if verdict else "",
        remarks="".join(_tag('p class="remark"', each) for each in notes),
        patterns=patterns,
        headings="".join(_tag('th scope="col"', heading.text) for heading in columns),
        rows="\n".join(rows),
        meanings=_text(" · ".join(f"{each.text}: {each.meaning}" for each in [*columns][1:])),
        ranking=_image(
            drawn([], "svg", ranked),
            f"Each one's {setup.scoring.headline.label}, with its interval",
        ),
        comparisons="".join(_tag("li", each.verdict) for each in comparisons if not each.doubt),
        figures="\n".join(_figure(chart, ranked) for chart in charts),
        command=_text(command),
        python="\n".join(map(_text, python)),
    )
    progress("Writing the page", None)  # the last chance to cancel
    with atomic_write(path) as file:
        file.write(content.encode())


def _patterns(found: Patterns) -> str:
    parts = [_tag("p", wording.summary(found))]
    shown = [each for each in wording.sections(found, max(_MOST_PATTERNS.values())) if each.rows]
    for section in shown:
        best = section.rows[: _MOST_PATTERNS[section.name]]
        heading = f"{section.heading} ({len(best)} of {section.total:,})"
        headings = "".join(_tag('th scope="col"', each) for each in [heading, *section.figures])
        rows = []
        for row in best:
            names = " ".join(_tag("span", part) for part in row.parts)
            others = _tag("small", f"or else {row.others}") if row.others else ""
            figures = "".join(_tag("td", each) for each in row.figures)
            rows.append(f'<tr><th scope="row">{names} {others}</th>{figures}</tr>')
        parts.append(f'<table class="patterns"><thead><tr>{headings}</tr></thead><tbody>')
        parts += [*rows, "</tbody></table>"]
    if shown:
        method = "Found on earlier events, checked on later ones, and counted on all"
        parts.append(_tag('p class="quiet"', f"{method} · {wording.legend(shown)}"))
    return "\n".join(parts)


def _text(text: str) -> str:
    return html.escape(visible(text))


def _tag(opening: str, text: str) -> str:
    return f"<{opening}>{_text(text)}</{opening.split()[0]}>"


def _figure(chart: Chart, ranked: Sequence[Result]) -> str:
    image = _image(drawn([chart], "svg", ranked, ranking=False), chart.title)
    return f"<figure>{image}{_tag('figcaption', chart.note)}</figure>"


def _image(svg: bytes, description: str) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return f'<img alt="{_text(description)}" src="{source}">'
