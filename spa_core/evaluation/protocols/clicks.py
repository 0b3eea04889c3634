"""The protocol `clicks`: a frozen model on later sessions, with no end marker."""

from dataclasses import dataclass

from spa_core.compiler import Array
from spa_core.evaluation.options import ScoringOptions
from spa_core.evaluation.protocols.cases import CasesStream
from spa_core.evaluation.protocols.folds import latest_part
from spa_core.logs.arrival import whole_sessions_by_arrival
from spa_core.logs.log import Log
from spa_core.predictors.numbering import Order
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.questions.next_action import MRR_AT_K, NDCG_AT_K, TOP_K_HIT_RATE
from spa_core.progress import Progress

SCORED_SHARE = 0.1
"""Without a log to pretrain on, this share of the sessions is scored: the latest ones."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClicksStream(CasesStream):
    """The later sessions are scored by a frozen model of the earlier ones.

    Its events are each scored session's from the second on. All visitors count as one user, whose
    sessions stand in the order in which they began.
    """

    protocol, title = "clicks", "A frozen model on later sessions"
    rule = "The first action is given; the top 20 count."
    has_folds = has_ends = False
    top_k, first_figures = 20, (TOP_K_HIT_RATE, MRR_AT_K, NDCG_AT_K)
    line_up = "ranker", "sequential-rules", "session-knn", "mixer", "markov", "frequent"

    @classmethod
    def train(
        cls, predictor: Predictor, log: Log, scoring: ScoringOptions, progress: Progress
    ) -> None:
        predictor.fit(log, progress, ends=False)

    @classmethod
    def _order(cls, log: Log) -> Order | Array:
        return whole_sessions_by_arrival(log)

    @classmethod
    def _in_folds(
        cls, log: Log, scoring: ScoringOptions, pretrain: Log | None
    ) -> tuple[Log, Array]:
        if pretrain is not None:
            return super()._in_folds(log, scoring, pretrain)
        return log, latest_part(log, SCORED_SHARE)

    @classmethod
    def _bounds_of_users(cls, log: Log) -> Array:
        return log.user_bounds[[0, -1]]

    def users_in(self, log: Log) -> list[str]:
        return list(log.users) if len(log.users) == 1 else ["everyone"]
