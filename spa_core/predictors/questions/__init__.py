"""The questions, by name."""

from spa_core.errors import InputError
from spa_core.predictors.question import Question
from spa_core.predictors.questions.next_action import NEXT_ACTION
from spa_core.predictors.questions.suffix import SUFFIX
from spa_core.predictors.questions.time import TIME
from spa_core.predictors.questions.typing import TYPING

QUESTIONS: dict[str, Question] = {each.name: each for each in (NEXT_ACTION, TYPING, SUFFIX, TIME)}
DEFAULT_QUESTION: Question = NEXT_ACTION


def question_named(name: str) -> Question:
    """The question that `--question` stands for."""
    if not isinstance(name, str) or name not in QUESTIONS:
        raise InputError(f"question must be one of {', '.join(QUESTIONS)}, not {name!r:.60}.")
    return QUESTIONS[name]
