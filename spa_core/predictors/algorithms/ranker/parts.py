"""A ranker's parameters, and the structure that holds all that it learns."""

from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.ranker.profiles import Profiles, new_profiles
from spa_core.predictors.algorithms.ranker.votes import SHORTLIST, Votes, new_votes
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.searching import MEMORY
from spa_core.predictors.structures.history import HISTORY_FIELDS, History, new_history
from spa_core.predictors.structures.network import kind_layout, network_layout
from spa_core.predictors.structures.pool import Record, aligned_zeros, record
from spa_core.predictors.structures.session import REMEMBERED, session_layout

RATE = Parameter("rate", 0.05, 0.0, 0.3, 0.01, "How fast the network adapts to this log.")
SAMPLE = Parameter(
    "sample",
    500,
    50,
    5000,
    50,
    "How many of the last action's latest uses it reads. Of other actions it reads fewer.",
)
PARAMETERS = RATE, SAMPLE, MEMORY

# The kinds of feature. The first are about a shortlisted action, and the others about the rest.
(
    VOTES,
    AFTER_LAST,
    NEAR_LAST,
    NEAR_EARLIER,
    SIMILAR,
    LIFT,
    SECOND_HAND,
    SECOND_HAND_LIFT,
    CLOSENESS,
    POPULARITY,
    HABITS,
    LAST_USE,
    OWN_USE,
    OWN_PATTERN,
    OWN_HABITS,
    OWN_TIMES,
    SESSION_SIZE,
    SESSION_RUNS,
    SESSION_PATTERN,
    SESSION_TIMES,
    TOTALS,
    LAST_ACTION,
    REST,
    UNLISTED,
) = range(1, KINDS := 25)

_UNITS = 64
_KIND = kind_layout(_UNITS)
START = np.dtype(
    [
        ("weights", "<f2", (KINDS, 4, _UNITS)),
        ("spread", "<f2", (KINDS, 4, _UNITS)),  # the usual size of a batch's gradient
        ("scales", "<f2", (KINDS, 2, 4)),  # each value's centre, and what it is then multiplied by
    ]
)
"""The network that a ranker starts with."""
START_FILE = "start.npy"
_PRIOR_BATCHES = 2000  # the starting weights are as hard to move as if learned from this many

SESSION = session_layout(*HISTORY_FIELDS, ("times", "f8", REMEMBERED))
_NETWORK = network_layout(_UNITS, SHORTLIST, SHORTLIST * OWN_TIMES + KINDS, KINDS)
_WORK = np.dtype([("practised", "i8"), ("only_practises", "?")])


class RankerParts(NamedTuple):
    """All that a ranker has learned, and its working memory."""

    history: History
    profiles: Profiles
    votes: Votes
    net: Record
    kinds: Array
    scales: Array
    """By kind: what centres and scales its values. Without it, the network learns far worse."""
    work: Record
    """How many events the network has learned from, and whether it now learns without storing."""


@cache
def shipped_start() -> Record:
    """A START record. `scripts/fit_ranker.py` makes the file."""
    with resources.files(__package__).joinpath(START_FILE).open("rb") as file:
        return np.load(file)[0]


def empty_model(
    rate: float = RATE.default,
    sample: float = SAMPLE.default,
    memory: float = MEMORY.default,
    start: Record = None,
) -> RankerParts:
    """The parts of a ranker that knows only its `start`, by default the shipped one."""
    start, kinds = shipped_start() if start is None else start, aligned_zeros(KINDS, _KIND)
    kinds["weights"] = start["weights"]
    kinds["squares"] = _PRIOR_BATCHES * np.square(start["spread"], dtype=np.float32)
    return RankerParts(
        new_history(memory),
        new_profiles(),
        new_votes(int(sample)),
        record(_NETWORK, rate=rate),
        kinds,
        start["scales"].astype(np.float32),
        record(_WORK),
    )
