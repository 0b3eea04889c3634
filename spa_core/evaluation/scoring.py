"""How predictions are scored: which model is asked what and when, and how the answers count."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, replace
from typing import cast

from spa_core.errors import InputError
from spa_core.evaluation.options import ScoringOptions
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.evaluation.stream import Stream
from spa_core.logs.log import Log
from spa_core.logs.options import several
from spa_core.logs.overlap import check_apart
from spa_core.predictors.figures import Figure
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.question import Question
from spa_core.predictors.questions import QUESTIONS
from spa_core.predictors.questions.next_action import (
    APPLICABILITY,
    NEXT_ACTION,
    TOP_K_HIT_RATE,
    ranking_of,
)
from spa_core.predictors.questions.offered_action import offering
from spa_core.predictors.trace import MAX_TOP_K


@dataclass(frozen=True)
class Scoring(ScoringOptions):
    """How predictions are scored. Each field is the command-line option of the same name.

    `typing=True` is short for `question="typing"`.

    >>> Scoring(warmup=0.2, typing=True).headline.label
    'keystrokes saved'
    """

    top_k: int = cast(int, None)  # until the protocol is known
    typing: InitVar[bool | None] = None

    def __post_init__(self, typing: bool | None) -> None:
        if typing is not None and not isinstance(typing, bool):
            raise InputError(f"typing must be true or false, not {typing!r}.")
        if typing:
            if self.question not in (Scoring.question, "typing"):
                raise InputError("--typing is short for --question typing. Give one question.")
            object.__setattr__(self, "question", "typing")
        if self.top_k is None:
            kind = PROTOCOLS.get(str(self.protocol), Stream)
            object.__setattr__(self, "top_k", kind.top_k)
        self._check_values()
        if self.offer is not None:
            object.__setattr__(self, "offer", several(self.offer) or None)
        if self.offer and self.question != Scoring.question:
            raise InputError(f"--offer is for the next action, not for {self.question}. Give one.")
        if self.target_accuracy and not self.question_kind.has_threshold:
            raise InputError(
                f"--target-accuracy chooses a threshold, and none applies to {self.question}. "
                "Give one."
            )
        if self.ask == "late" and self.question_kind.is_only_early:
            raise InputError(
                f"The {self.question} is always asked early, since asking just before an event "
                "would give it away. Leave out --ask."
            )
        for name, value in self.protocol_kind.fixed_settings.items():
            object.__setattr__(self, name, value)

    def _check_values(self) -> None:
        is_target_valid = self.target_accuracy is None or 0 < self.target_accuracy <= 1
        is_top_k_valid = isinstance(self.top_k, int) and 1 <= self.top_k <= MAX_TOP_K
        are_folds_valid = _is_count(self.folds, 2) or isinstance(self.folds, str)
        rules = {
            "top_k": (is_top_k_valid, f"from 1 to {MAX_TOP_K}"),
            "threshold": (0 <= self.threshold <= 1, "from 0 to 1"),
            "warmup": (0 <= self.warmup < 1, "at least 0 and under 1"),
            "average": (self.average in ("macro", "micro"), "macro or micro"),
            "applicability": (0 < self.applicability <= 1, "over 0 and at most 1"),
            "order": (self.order in ("time", "sessions"), "time or sessions"),
            "protocol": (self.protocol in list(PROTOCOLS), f"one of {', '.join(PROTOCOLS)}"),
            "folds": (are_folds_valid, "2 or more, a column or time"),
            "min_users": (_is_count(self.min_users, 1), "1 or more"),
            "first": (self.first is None or _is_count(self.first, 1), "1 or more"),
            "question": (self.question in list(QUESTIONS), f"one of {', '.join(QUESTIONS)}"),
            "target_accuracy": (is_target_valid, "over 0 and at most 1, as in 0.8"),
            "every": (self.every is None or _is_count(self.every, 1), "1 or more"),
            "ask": (self.ask in (None, "early", "late"), "early or late"),
            "offer": (self.offer is None or _are_patterns(self.offer), "patterns, as in 'Edit.*'"),
        }
        for name, (holds, wanted) in rules.items():
            if not holds:
                option = name.replace("_", "-")
                raise InputError(f"{option} must be {wanted}, not {getattr(self, name)!r}.")

    @property
    def protocol_kind(self) -> type[Stream]:
        """The class that declares its protocol."""
        return PROTOCOLS[self.protocol]

    @property
    def question_kind(self) -> Question:
        """The declaration of its question."""
        return offering(several(self.offer)) if self.offer else QUESTIONS[self.question]

    @property
    def figures(self) -> tuple[Figure, ...]:
        """Those of its question, and then those of the next action, which every run has."""
        own = self.question_kind.figures
        first = [figure for figure in self.protocol_kind.first_figures if figure in own]
        return tuple(dict.fromkeys([*first, *own, *NEXT_ACTION.figures]))

    @property
    def headline(self) -> Figure:
        """The figure that ranks predictors."""
        return APPLICABILITY if self.target_accuracy else self.figures[0]

    @property
    def hit_depth(self) -> int:
        """How far down the true action may be for a hit: k if the top k rank predictors, or 1."""
        return self.top_k if self.headline is TOP_K_HIT_RATE else 1

    def shows(self, figure: Figure) -> bool:
        """Whether tables for people have a column for one of its figures."""
        if figure.needs_ends and not self.protocol_kind.has_ends:
            return False
        return figure.is_shown or figure in self.protocol_kind.first_figures

    def under(self, protocol: str) -> "Scoring":
        """The same under another protocol, without the settings that belonged to this one."""
        usual = {name: getattr(Scoring, name) for name in self.protocol_kind.fixed_settings}
        if self.top_k == self.protocol_kind.top_k:
            usual["top_k"] = Scoring.top_k
        changed = replace(self, protocol=protocol, **usual)
        return changed if changed.protocol_kind.has_folds else replace(changed, folds=Scoring.folds)

    def applied_to(self, stream: Stream, predictors: Sequence[Predictor] = ()) -> Stream:
        """The stream, set to ask this scoring's question at its moment.

        If the `predictors` would take minutes over all its events, it asks about only some.
        """
        question = self.question_kind
        is_early = (self.ask or question.moment) == "early" and not self._is_kept_late(stream)
        every = stream.every if stream.question is question else 1
        if question.can_sample and self.every:
            every = self.every
        elif question.can_sample and predictors and not stream.is_growing:
            every = question.affordable_sample(predictors, stream.sessions, len(stream))
        if (stream.question, stream.is_early, stream.every) == (question, is_early, every):
            return stream
        return replace(stream, question=question, is_early=is_early, every=every)

    def _is_kept_late(self, stream: Stream) -> bool:
        return stream.has_states and not self.question_kind.is_only_early

    def as_asked(self, stream: Stream) -> "Scoring":
        """The same, saying if the stream is sampled, or its states have made it ask late."""
        scoring = replace(self, every=stream.every) if stream.every > 1 else self
        is_forced = self.question_kind.moment == "early" and self._is_kept_late(stream)
        return replace(scoring, ask="late") if is_forced and stream.has_overlap else scoring

    def check_moment(self, stream: Stream) -> None:
        """Raise `InputError` if it is to ask early, but that would give states away."""
        if self.ask == "early" and self._is_kept_late(stream) and stream.has_overlap:
            raise InputError(
                "A state is known only just before its event, so a log with states is asked late. "
                "Give --ask late, or --no-state."
            )


def _is_count(value: object, least: int) -> bool:
    return type(value) is int and value >= least


def _are_patterns(value: object) -> bool:
    patterns = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(each, str) and each.strip() for each in patterns)


def stream_for(log: Log, scoring: Scoring, pretrain: Log | None = None) -> Stream:
    """The events of `log` that are scored, under the protocol of `scoring`.

    `pretrain` is learned first. Under a protocol with folds, it takes their place.
    """
    kind = scoring.protocol_kind
    if not kind.has_folds and scoring.folds != Scoring.folds:
        with_folds = " or ".join(name for name, each in PROTOCOLS.items() if each.has_folds)
        raise InputError(f"--folds is for --protocol {with_folds}. Give one of those too.")
    if scoring.offer and not any(map(ranking_of(scoring.question_kind).scores, log.actions)):
        raise InputError(
            f"--offer matches no action of {log.name}. A pattern must match a whole action, "
            "as in 'Edit.*'."
        )
    if pretrain is not None:
        if isinstance(scoring.folds, str):
            raise InputError(
                "--pretrain is the training data, so there are no folds. Give only one."
            )
        check_apart(log, pretrain)
    stream = kind.under(log, scoring, pretrain).read_from(log)
    if scoring.first is not None:
        stream = stream.first_events(scoring.first)
    stream = scoring.applied_to(stream)
    scoring.check_moment(stream)
    if reason := scoring.question_kind.why_not(stream.events):
        raise InputError(reason)
    return stream
