"""All that a mixer has learned."""

from typing import NamedTuple

import numpy as np

from spa_core.predictors.algorithms.mixer.calibration import CALIBRATION
from spa_core.predictors.algorithms.mixer.habits import HABITS
from spa_core.predictors.algorithms.mixer.history import ACTION, new_history
from spa_core.predictors.algorithms.mixer.network import NETWORK
from spa_core.predictors.algorithms.mixer.poll import POLL
from spa_core.predictors.algorithms.mixer.rows import Rows, new_rows
from spa_core.predictors.algorithms.mixer.start import shipped_start
from spa_core.predictors.algorithms.mixer.words import WORDS
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.structures.pool import Pool, Record, new_pool, record

RATE = Parameter("rate", 0.1, 0.0, 0.5, 0.025, "How fast the network adapts to this user.")
POLL_RATE = Parameter(
    "poll_rate", 0.05, 0.0, 0.2, 0.01, "How fast it learns which contexts to listen to."
)
HABIT_RATE = Parameter(
    "habit_rate", 0.03, 0.0, 0.1, 0.01, "How fast it learns exceptions for particular actions."
)
MEMORY = Parameter(
    "memory",
    24,
    1,
    1024,
    1,
    "The most megabytes it keeps, besides 88 bytes per different action.",
    searched=False,
)
_PRIOR_BATCHES = 6000  # the starting weights are as hard to move as if learned from this many
_FIXED_BYTES = 1 << 18  # at least what is not rows or actions


class Tables(NamedTuple):
    history: Record
    words: Record
    poll: Record
    net: Record
    habits: Record
    calibration: Record
    rows: Rows
    actions: Pool


def new_tables(
    rate: float = RATE.default,
    poll_rate: float = POLL_RATE.default,
    habit_rate: float = HABIT_RATE.default,
    memory: float = MEMORY.default,
    start: Record | None = None,
) -> Tables:
    start = shipped_start() if start is None else start
    poll = record(POLL, rate=poll_rate)
    poll["weights"], poll["boosts"] = start["poll_weights"], start["boosts"]
    net = record(NETWORK, rate=rate)
    net["weights"] = start["weights"]
    net["squares"] = _PRIOR_BATCHES * np.square(start["spread"], dtype=np.float32)
    habits = record(HABITS, trust=1.0, rate=habit_rate)
    calibration = record(CALIBRATION, sharpness=1.0)
    rows = new_rows(int(memory * 1e6) - _FIXED_BYTES)
    return Tables(
        new_history(), record(WORDS), poll, net, habits, calibration, rows, new_pool(ACTION)
    )
