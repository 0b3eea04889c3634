"""A whole new question, with its figure and its widget: how long is the next action's name?"""

import numpy as np

from spa_core.predictors.figures import Figure, Term
from spa_core.predictors.question import Question
from tui.screens.race.viewer import RaceCanvas
from tui.widgets.line import Line


class Length(Question):
    """Any predictor answers with the length of its best guess."""

    name, summary, method = "length", "the length of the next action", "predict_length"
    columns = np.dtype([("off_by", "f4")])
    figures = (
        Figure(
            "length_error",
            "length error",
            "characters off, per event",
            Term(lambda trace, top_k: trace.own["off_by"]),
            form="amount",
            is_higher_better=False,
        ),
    )

    def answer(self, model, coming, names):
        best = model.best(coming.item(), names, 1)
        return len(best[0].action) if best else 0

    def judge(self, model, coming, names, action):
        return (abs(self.answer(model, coming, names) - len(action)),)


class Lengths(RaceCanvas):
    def draw(self, width, height):
        lanes = self.viewer.snapshot.lanes
        return [Line(f"{view.label} expects {view.detail} characters") for view in lanes]
