"""The choices that turn a trace into figures."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from spa_core.errors import InputError
from spa_core.evaluation.trace import MAX_TOP_K

Average: TypeAlias = Literal["macro", "micro"]


@dataclass(frozen=True)
class Scoring:
    top_k: int = 3
    threshold: float = 0.0
    """A predictor answers only when its confidence is at least this."""
    warmup: float = 0.0
    """The first part of each user's events, which is learned but not scored."""
    average: Average = "macro"
    """Over users: "macro" weighs each user equally, "micro" each event."""
    applicability: float = 0.9
    """Where `accuracy_at` and `probability_at` are read."""

    def __post_init__(self) -> None:
        whole = isinstance(self.top_k, int)
        rules = {
            "top_k": (whole and 1 <= self.top_k <= MAX_TOP_K, f"from 1 to {MAX_TOP_K}"),
            "threshold": (0 <= self.threshold <= 1, "from 0 to 1"),
            "warmup": (0 <= self.warmup < 1, "at least 0 and under 1"),
            "average": (self.average in ("macro", "micro"), "macro or micro"),
            "applicability": (0 < self.applicability <= 1, "over 0 and at most 1"),
        }
        for name, (holds, wanted) in rules.items():
            if not holds:
                option = name.replace("_", "-")
                raise InputError(f"{option} must be {wanted}, not {getattr(self, name)!r}.")
