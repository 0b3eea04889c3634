"""What a mixer starts from: weights, and the counts of what many users have in common.

A mixer that starts from nothing has the shipped weights and no counts. A real base is made by
`base.making`. Nothing ever writes to a base, so any number of mixers and threads can share one.
"""

import hashlib
from collections.abc import Sequence
from functools import cache, cached_property
from importlib import resources
from typing import Any, NamedTuple, Self

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.online import contexts, history, network, voting
from spa_core.predictors.algorithms.mixer.online.contexts import (
    CONTEXTS,
    COUNT,
    HASH_BITS,
    LARGEST,
    LARGEST_FACT,
    PERSONAL,
    WHOLE,
    WIDE,
    WIDTHS,
    ContextCounts,
)
from spa_core.predictors.algorithms.mixer.online.network import KIND, KINDS
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.pool import Record, exact_pool, in_use, record
from spa_core.vocabulary import Vocabulary

START_FILE = "start.npy"
_PRIOR_BATCHES = 6000  # the starting weights are as hard to move as if learned from this many


def _start_layout(kinds: int, count: int) -> np.dtype[Any]:
    weights = kinds, *KIND["weights"].shape
    return np.dtype(
        [
            ("weights", "<f2", weights),
            ("spread", "<f2", weights),  # the usual size of a batch's gradient
            ("vote_weights", "<f2", (count, *voting.VOTING["weights"].shape[1:])),
            ("boosts", "<f2", voting.VOTING["boosts"].shape),
        ]
    )


START = _start_layout(network.PERSONAL_KINDS, PERSONAL)
"""The weights that a mixer starts with."""
BASE_START = _start_layout(network.KINDS + network.FREQUENT, COUNT)
"""The weights that a mixer on a base starts with. The base's contexts have weights too."""
VOTING_LIMITS = voting.LEAST_WEIGHT / 2, voting.MOST_WEIGHT * 2  # starting weights are rounded
_START_LIMITS = {
    "weights": (-1e4, 1e4),
    "spread": (1e-7, 1e4),
    "vote_weights": VOTING_LIMITS,
    "boosts": VOTING_LIMITS,
}


class SharedCounts:
    """A base's rows, in the order of their keys, and their followers, row after row."""

    def __init__(self, actions: Sequence[str], arrays: dict[str, Array]) -> None:
        self.actions, self.arrays = Vocabulary(actions), arrays
        self.records = np.zeros(len(actions), history.ACTION)
        history.introduce(self.records, actions)
        frequent = arrays["frequent.action"]
        self.records["kind"][frequent] = network.KINDS + arrays["frequent.place"]
        keys = arrays["rows.hash"] | (arrays["rows.context"] + 1) << HASH_BITS
        empty, sizes = contexts.new_context_counts(0), np.full(len(keys), WIDE)
        self.counts = contexts.with_rows(empty, keys, sizes, arrays["rows.length"], is_final=True)
        rows, followers = in_use(self.counts.rows)[1:], in_use(self.counts.followers)[1:]
        rows["total"], rows["fit"], rows["latest"] = arrays["rows.total"], arrays["rows.fit"], -1
        for field in "action", "count", "recent":
            followers[field] = arrays[f"followers.{field}"]
        followers["bias"] = arrays["followers.users"] / 100  # a percentage of the row's users
        used = np.flatnonzero(np.bincount(arrays["rows.context"])).tolist()
        self.has_states = any(contexts.STATE in CONTEXTS[each].facts for each in used)
        merits = arrays["columns.hash"].tolist(), arrays["columns.merit"].tolist()
        self.merits: dict[int, float] = dict(zip(*merits, strict=True))
        """By the hash of a context column's name: its merit for a new user."""

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        """Check the arrays of a file."""
        context = saved.integers("rows.context", low=PERSONAL, high=COUNT - 1)
        rows, columns = len(context), saved.integers("columns.hash", high=LARGEST_FACT)
        lengths = saved.integers("rows.length", rows, low=1, high=WIDTHS[WIDE])
        owners = np.repeat(np.arange(rows), lengths)
        places = saved.integers("frequent.place", high=network.FREQUENT - 1)
        arrays = {
            "frequent.place": places,
            "frequent.action": saved.actions("frequent.action", len(places)),
            "rows.context": context,
            "rows.hash": saved.integers("rows.hash", rows, high=(1 << HASH_BITS) - 1),
            "rows.length": lengths,
            "rows.total": saved.integers("rows.total", rows, low=1, high=LARGEST),
            "rows.fit": saved.integers("rows.fit", rows, high=WHOLE),
            "followers.action": saved.actions("followers.action", len(owners)),
            "followers.count": saved.integers("followers.count", len(owners), low=1, high=LARGEST),
            "followers.recent": saved.integers("followers.recent", len(owners), high=WHOLE),
            "followers.users": saved.integers("followers.users", len(owners), high=100),
            "columns.hash": columns,
            "columns.merit": saved.floats("columns.merit", len(columns), low=-1e6, high=1e6),
        }
        require(np.diff(arrays["rows.hash"] | context << HASH_BITS) > 0)
        require(arrays["followers.count"] <= arrays["rows.total"][owners])
        require(np.diff(np.sort(owners << 32 | arrays["followers.action"])))  # none comes twice
        return cls(saved.action_names, arrays)


@cache
def nothing_shared() -> SharedCounts:
    """No rows and no actions."""
    fields = {
        "rows": ("context", "hash", "length", "total", "fit"),
        "followers": ("action", "count", "recent", "users"),
        "columns": ("hash",),
        "frequent": ("action", "place"),
    }
    arrays = {f"{part}.{name}": np.zeros(0, np.int64) for part in fields for name in fields[part]}
    return SharedCounts([], arrays | {"columns.merit": np.zeros(0)})


class BaseParts(NamedTuple):
    """A base as kernels read it."""

    counts: ContextCounts
    kinds: Array
    """The network, as KIND records. Without real counts, it ends after the personal contexts."""

    @property
    def is_shared(self) -> bool:
        """Tells `pool` to leave it out of copies."""
        return True


@kernel
def layer_count(base: BaseParts) -> int:
    """How many layers of contexts vote: the personal one, and that of a real base."""
    return 2 if len(base.kinds) > KINDS else 1


class MixerBase:
    """Starting weights, as a START or BASE_START record, and shared counts."""

    def __init__(self, start: Record, shared: SharedCounts | None = None) -> None:
        self.start, self.shared = start, shared or nothing_shared()
        kinds = exact_pool(KIND, len(start["weights"])).items
        kinds["weights"] = start["weights"]
        kinds["squares"] = _PRIOR_BATCHES * np.square(start["spread"], dtype=np.float32)
        self.parts = BaseParts(self.shared.counts, kinds)

    @property
    def arrays(self) -> dict[str, Array]:
        """All of it but the names of its actions, for a file."""
        return self.shared.arrays | {f"start.{name}": self.start[name] for name in _START_LIMITS}

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        """The base whose `arrays` and actions a file holds."""
        start = record(BASE_START)
        for name, (low, high) in _START_LIMITS.items():
            start[name] = saved.floats(f"start.{name}", start[name].shape, low=low, high=high)
        return cls(start, SharedCounts.from_saved(saved))

    @cached_property
    def id(self) -> str:
        """Twelve hexadecimal digits that tell it from any other base."""
        digest = hashlib.sha256(ascii(self.shared.actions.names).encode())
        for _, array in sorted(self.arrays.items()):
            digest.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
        return digest.hexdigest()[:12]

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_saved, (Saved.of(self.arrays, self.shared.actions.names),)


@cache
def shipped_base() -> MixerBase:
    """What a mixer starts from if it has no real base. `scripts/fit_mixer.py` makes the file."""
    with resources.files(__package__).joinpath(START_FILE).open("rb") as file:
        return MixerBase(np.load(file)[0])
