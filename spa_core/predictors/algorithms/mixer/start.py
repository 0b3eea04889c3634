"""The weights that every user's mixer starts from. `scripts/fit_mixer.py` makes the file."""

from functools import cache
from pathlib import Path

import numpy as np

from spa_core.predictors.algorithms.mixer.network import NETWORK
from spa_core.predictors.algorithms.mixer.poll import POLL
from spa_core.predictors.structures.pool import Record

FILE = Path(__file__).with_name("start.npy")
START = np.dtype(
    [
        ("weights", "<f2", NETWORK["weights"].shape),
        ("spread", "<f2", NETWORK["weights"].shape),  # the usual size of a batch's gradient
        ("poll_weights", "<f2", POLL["weights"].shape),
        ("boosts", "<f2", POLL["boosts"].shape),
    ]
)


@cache
def shipped_start() -> Record:
    return np.load(FILE)[0]
