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
from spa_core.analysis.leaderboard import leaderboard, nothing_to_ship, remarks, subtitle
from spa_core.analysis.reports.plots import drawn
from spa_core.analysis.reports.python import Inputs, Preprocessing, Shipment
from spa_core.evaluation.evaluate import Evaluation, Result
from spa_core.files import atomic_write
from spa_core.logs.describe import reading_notes
from spa_core.text import visible


def save_report(
    path: str | Path,
    evaluation: Evaluation,
    charts: Sequence[Chart],
    command: str,
    preprocessing: Preprocessing | None = None,
) -> None:
    """The leaderboard, the verdict, the charts and the `command` that reproduces them.

    `preprocessing` tells the page's Python what the log does not, such as its pretraining log.
    `save_plot` has an example.
    """
    setup, log, ranked = evaluation.setup, evaluation.log, evaluation.ranked
    columns, comparisons = leaderboard(evaluation), against_leader(evaluation.results)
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
    page = Template(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    content = page.substitute(
        name=_text(log.name),
        sizes=_text(subtitle(log, setup.scoring)),
        verdict=_tag('p class="verdict"', verdict) if verdict else "",
        remarks="".join(_tag('p class="remark"', each) for each in notes),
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
    with atomic_write(path) as file:
        file.write(content.encode())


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
