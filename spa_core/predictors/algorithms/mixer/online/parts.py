"""A mixer's parameters, and the structure that holds all that it learns."""

from typing import NamedTuple

import numpy as np

from spa_core.predictors.algorithms.mixer.online import contexts, history, network, voting
from spa_core.predictors.algorithms.mixer.online.contexts import ContextCounts
from spa_core.predictors.algorithms.mixer.online.network import NETWORK
from spa_core.predictors.algorithms.mixer.online.start import BaseParts, MixerBase, shipped_base
from spa_core.predictors.composer.search import ALWAYS, AUTO
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.structures.pool import Pool, Record, exact_pool, record

RATE = Parameter("rate", 0.05, 0.0, 0.5, 0.025, "How fast the network adapts to this user.")
POLL_RATE = Parameter(
    "poll_rate", 0.08, 0.0, 0.2, 0.01, "How fast it learns which contexts to listen to."
)
HABIT_RATE = Parameter(
    "habit_rate", 0.04, 0.0, 0.1, 0.01, "How fast it learns exceptions for particular actions."
)
MEMORY = Parameter(
    "memory",
    24,
    1,
    1024,
    1,
    "The most megabytes it keeps of counts. Its actions may take about as much again.",
    searched=False,
    when_shared=256,
)
COMPOSE = Parameter(
    "compose",
    AUTO,
    AUTO,
    ALWAYS,
    1,
    "Whether completing makes new lines: 1 yes, 0 no, -1 if they look like command lines.",
    searched=False,
)
PARAMETERS = RATE, POLL_RATE, HABIT_RATE, MEMORY, COMPOSE
_FIXED_BYTES = 400_000  # at least what is not rows or actions


class MixerParts(NamedTuple):
    """All that a mixer has learned, and its working memory."""

    counts: ContextCounts
    actions: Pool
    states: Pool
    columns: Pool
    words: Pool
    past: Record
    now: Record
    voting: Record
    net: Record
    kinds: Pool
    """Its own copy of the network's weights, once it has one."""
    biases: Record
    calibration: Record
    composing: Record
    base: BaseParts


def empty_model(
    rate: float = RATE.default,
    poll_rate: float = POLL_RATE.default,
    habit_rate: float = HABIT_RATE.default,
    memory: float = MEMORY.default,
    compose: float = COMPOSE.default,
    base: MixerBase | None = None,
    adapts: bool = False,
) -> MixerParts:
    """The parts of a mixer that has learned nothing.

    On a `base` it shares the base's network at first, unless it `adapts` a copy from the start.
    """
    if base is None:
        base, adapts = shipped_base(), True
    votes, start = record(voting.VOTING, rate=poll_rate, skipped=contexts.FOR_BASE), base.start
    votes["weights"] = 1.0
    votes["weights"][: len(start["vote_weights"])] = start["vote_weights"]
    votes["boosts"] = start["boosts"]
    actions = exact_pool(history.ACTION, len(base.shared.records))
    kinds = exact_pool(network.KIND, len(base.parts.kinds) if adapts else 0)
    for pool, first in (actions, base.shared.records), (kinds, base.parts.kinds):
        pool.items.view(np.uint8)[:] = first[: len(pool.items)].view(np.uint8)
    return MixerParts(
        contexts.new_context_counts(int(memory * 1e6) - _FIXED_BYTES),
        actions,
        exact_pool(history.STATE),
        exact_pool(history.COLUMN),
        exact_pool(history.WORDS),
        record(history.PAST, clock=1, time=np.nan, has_states=base.shared.has_states),
        record(history.NOW),
        votes,
        record(NETWORK, rate=rate),
        kinds,
        record(network.BIASES, trust=1.0, rate=habit_rate),
        record(network.CALIBRATION, sharpness=1.0),
        record(np.dtype([("compose", "i8")]), compose=compose),
        base.parts,
    )
