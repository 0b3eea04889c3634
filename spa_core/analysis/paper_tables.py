"""One log's results as tables for a paper, whatever the question."""

from collections.abc import Mapping, Sequence

from spa_core.analysis.classification import MEASURES, Measure
from spa_core.analysis.compare import against_leader
from spa_core.analysis.details import Detail, Group
from spa_core.analysis.leaderboard import heading_of, margin_text, subtitle
from spa_core.analysis.reports.tables import Cell, Table, with_best
from spa_core.evaluation.evaluate import Evaluation
from spa_core.evaluation.scoring import Scoring
from spa_core.predictors.figures import Figure
from spa_core.predictors.questions.next_action import ACCURACY, APPLICABILITY, HIT_RATE
from spa_core.text import capitalised

_MOST_DROP_ORDER = 2  # the other figures are left to JSON and CSV


def measure_name(figure: Figure, scoring: Scoring) -> str:
    """Such as "Top-20 hit rate"."""
    k = scoring.top_k
    return capitalised(figure.label.replace("top-k", f"top-{k}").replace(" at k", f" at {k}"))


def figure_cells(evaluation: Evaluation, figure: Figure) -> dict[str, Cell]:
    """Each predictor's figure with its interval, by label, and marks for the best and its lead."""
    ranked = evaluation.ranked
    values = [None if each.misses_target else each.metrics.of(figure) for each in ranked]
    shown = figure.suited_to(values[0])
    cells = [
        Cell(shown.text(value), "" if value is None else margin_text(each, shown).strip("–"))
        for each, value in zip(ranked, values, strict=True)
    ]
    cells = with_best(cells, [*map(figure.merit, values)])
    if len(ranked) > 1 and figure is evaluation.setup.scoring.headline:
        leads = all(each.different for each in against_leader(ranked))
        cells[0] = cells[0]._replace(leads=leads)
    return {each.label: cell for each, cell in zip(ranked, cells, strict=True)}


def results_table(evaluation: Evaluation) -> Table:
    """A row for each predictor, the best first, with the question's main figures.

    >>> from spa_core import evaluate, read_log
    >>> results_table(evaluate(read_log("editor"), ["frequent", "fxl"])).header
    ['predictor', 'hit rate', 'top-3']
    """
    scoring, figures = evaluation.setup.scoring, _main_figures(evaluation)
    columns = [figure_cells(evaluation, figure) for figure in figures]
    rows = [[Cell(r.label), *(each[r.label] for each in columns)] for r in evaluation.ranked]
    header = ["predictor", *(heading_of(figure, scoring) for figure in figures)]
    name, sizes = measure_name(scoring.headline, scoring), subtitle(evaluation.log, scoring)
    return Table(f"{name} on {evaluation.log.name} ({sizes}).", header, rows)


def _main_figures(evaluation: Evaluation) -> list[Figure]:
    scoring = evaluation.setup.scoring
    if scoring.target_accuracy:
        return [APPLICABILITY, ACCURACY, HIT_RATE]
    abstains = any(each.scoring.threshold for each in evaluation.results)

    def is_main(figure: Figure) -> bool:
        if figure in (ACCURACY, APPLICABILITY):
            return abstains
        return scoring.shows(figure) and figure.drop_order <= _MOST_DROP_ORDER

    own = scoring.question_kind.figures
    return [scoring.headline, *(f for f in scoring.figures[1:] if f in own and is_main(f))]


def detail_tables(evaluation: Evaluation, details: Mapping[str, Detail]) -> list[Table]:
    """Where they apply: the `MEASURES`, and the headline figure by fold and by prefix length."""
    ranked = [each for each in evaluation.ranked if not each.misses_target]
    if not ranked:
        return []
    scoring, own = evaluation.setup.scoring, [details[each.label] for each in ranked]
    figure, on, tables = scoring.headline, f"on {evaluation.log.name}", []
    name = measure_name(figure, scoring)

    def compared(of: Figure | Measure, values: Sequence[float | None]) -> list[Cell]:
        cells = [Cell(of.text(each)) for each in values]
        return with_best(cells, [*map(of.merit, values)]) if len(own) > 1 else cells

    def group_row(same: Sequence[Group]) -> list[Cell]:
        values = [each.values[figure.key] for each in same]
        return [Cell(same[0].name), Cell(f"{same[0].scored:,}"), *compared(figure, values)]

    labels = [each.label for each in ranked]
    if own[0].measures:
        columns = [compared(m, [each.measures[m.key] for each in own]) for m in MEASURES]
        caption = f"The answers {on} as a classification. A lower Brier score is better."
        header = ["predictor", *(each.heading for each in MEASURES)]
        tables.append(Table(caption, header, [*zip(map(Cell, labels), *columns, strict=True)]))
    if own[0].folds:
        means = compared(figure, [each.fold_mean(figure.key) for each in own])
        deviations = [Cell(figure.text(each.fold_deviation(figure.key))) for each in own]
        closing = [Cell("mean"), Cell(""), *means], [Cell("deviation"), Cell(""), *deviations]
        rows = [*map(group_row, zip(*(each.folds for each in own), strict=True))]
        tables.append(Table(f"{name} {on}, by fold.", ["fold", "events", *labels], rows, closing))
    rows = [*map(group_row, zip(*(each.prefix_lengths for each in own), strict=True))]
    caption = f"{name} {on}, by how many events the session has had before."
    return [*tables, Table(caption, ["prefix", "events", *labels], rows)]
