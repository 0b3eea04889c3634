"""The options of scoring and their defaults. It imports no numpy, so help texts can show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Average: TypeAlias = Literal["macro", "micro"]
BY_TIME = "time"
"""The `folds` that divide the sessions into the earlier and the later ones."""


@dataclass(frozen=True)
class ScoringOptions:
    """The fields of `Scoring`. Each is the command-line option of the same name."""

    top_k: int = 3
    """How many predictions count. Unless it is given, it is the protocol's: 20 under "clicks"."""
    threshold: float = 0.0
    """A predictor answers only when its confidence is at least this."""
    warmup: float = 0.0
    """The first part of each user's events, which is learned but not scored."""
    average: Average = "macro"
    """Over users: "macro" weighs each user equally, "micro" each event."""
    applicability: float = 0.9
    """Where `accuracy_at` and `probability_at` are read."""
    order: Literal["time", "sessions"] = "time"
    """How overlapping sessions play: "time" as the events came, "sessions" each one whole."""
    protocol: str = "personal"
    """Which model is asked about each event: one of `PROTOCOLS`."""
    folds: int | str = 5
    """Under a protocol with folds: how many, or the column that holds them. "time" trains on the
    earlier sessions and scores the latest fifth."""
    min_users: int = 5
    """Under "new-users": how many users must share something for Mixer's base to keep it."""
    first: int | None = None
    """If given, only so many first events of each user are scored; under "cases", of a session."""
    question: str = "next"
    """What it is asked: one of `QUESTIONS`."""
    target_accuracy: float | None = None
    """If given, each predictor gets the lowest threshold that gives this accuracy on the earlier
    events, in place of any other. Only the later ones are scored, and the share answered ranks."""
    ask: Literal["early", "late"] | None = None
    """When it is asked: by default as the question declares, or late if there are states."""
    every: int | None = None
    """Ask about one of every so many events. By default all, unless that would take minutes."""
    offer: str | Sequence[str] | None = None
    """If given, only the actions that match one of these patterns are predicted and scored. All
    actions are still learned."""

    @property
    def fold_column(self) -> str | None:
        """The log's column that holds the folds, if `folds` names one."""
        return self.folds if isinstance(self.folds, str) and self.folds != BY_TIME else None
