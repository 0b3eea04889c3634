"""Base models: what many users have in common, as a file that new users start from.

The file is laid out like a saved predictor's (see `predictors.saving`), under the first line
`spa-tui base VERSION`.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.files import atomic_write
from spa_core.logs.log import Log
from spa_core.predictors.algorithms.mixer import Mixer
from spa_core.predictors.algorithms.mixer.online.start import MixerBase
from spa_core.predictors.event import Names
from spa_core.predictors.numbering import Order, number_log
from spa_core.predictors.parameters import Value
from spa_core.predictors.predictor import AnyBase, Predictor, compile_for
from spa_core.predictors.registry import create
from spa_core.predictors.saving import (
    BASE,
    Saved,
    read_file,
    reporting_damage,
    require,
    write_saved,
)
from spa_core.progress import Progress, silent

MIN_USERS = 5
_LARGEST_HASH = 2**63 - 1


@dataclass(frozen=True, eq=False)
class Base(AnyBase):
    """What many users have in common. It never changes, so users and threads can share one.

    >>> from spa_core import learn_base, read_log
    >>> base = learn_base(read_log("team"), min_users=2)
    >>> newcomer = base.new_user()
    >>> newcomer.predict()[0].action in base.actions
    True
    """

    model: MixerBase
    params: dict[str, Value]
    """The parameters that its new users have."""
    min_users: int
    """How many users share each thing that it holds, at least."""
    users: int
    """How many users it was learned from."""
    path: Path | None = None
    """The file that it was loaded from, which printed commands name."""
    fingerprints: Array | None = None
    """By which `check_new` knows its log. None in a file from before version 0.3.0."""

    @property
    def actions(self) -> list[str]:
        """The actions that it knows, in alphabetical order."""
        return list(self.model.shared.actions.names)

    def new_user(self, **params: Value | str) -> Mixer:
        """A predictor for someone who has done nothing yet, with any parameters changed."""
        return Mixer(**(self.params | params)).on_base(self)

    def check_new(self, log: Log) -> None:
        """Raise `InputError` if the log has events that the base was made from."""
        from spa_core.logs.fingerprints import first_known_event
        from spa_core.logs.overlap import place_in

        if self.fingerprints is None:
            return
        if (position := first_known_event(log, self.actions, self.fingerprints)) is not None:
            raise InputError(
                f"{self.path or 'The base'} was made from events that it would be scored on, such "
                f"as those from {place_in(log, position)}. Score only users whom it was not made "
                "from. To measure a base of this log's own users, give --protocol new-users in "
                "place of --base."
            )

    def save(self, path: str | Path) -> None:
        """Write it to a file, which `load_base` reads."""
        arrays = self.model.arrays | {"users": np.array([self.min_users, self.users])}
        if self.fingerprints is not None:
            arrays["fingerprints"] = self.fingerprints
        with atomic_write(path, private=True) as file:
            saved = Saved(Mixer.name, False, self.params, self.actions, [], [], [], arrays)
            write_saved(file, saved, BASE)

    def __deepcopy__(self, memo: object) -> "Base":
        return self

    def __repr__(self) -> str:
        return f"<Base {self.id} of {self.users:,} users, with {len(self.actions):,} actions>"


def check_can_be_base(predictor: Predictor) -> None:
    """Refuse a predictor that cannot keep the promise of `min_users`."""
    if type(predictor) is not Mixer:
        raise InputError(
            f"{predictor.title} cannot be a base: its model would keep what single users did, and "
            "give that to everyone. Only mixer can leave out what few users share."
        )


def learn_base(
    log: Log,
    predictor: str | type | Predictor = "mixer",
    min_users: int = MIN_USERS,
    *,
    order: Order = "time",
    progress: Progress = silent,
) -> Base:
    """What the log's users have in common, as `--protocol new-users` learns it for each fold.

    It holds no time, no cut text, and nothing that fewer than `min_users` users share.

    >>> from spa_core import read_log
    >>> base = learn_base(read_log("team"), min_users=2)
    >>> base.users, len(base.actions)
    (6, 29)
    """
    from spa_core.logs.fingerprints import fingerprints_of
    from spa_core.predictors.algorithms.mixer.base.making import make_base

    chosen = predictor if isinstance(predictor, Predictor) else create(predictor)
    check_can_be_base(chosen)
    if type(min_users) is not int or min_users < 1:
        raise InputError(f"min-users must be 1 or more, not {min_users!r}.")
    if len(log.users) < min_users:
        raise InputError(
            f"A base keeps only what {min_users} users share, but {log.name} has "
            f"{len(log.users)}. Name its column of users with --user-column, or lower --min-users."
        )
    compile_for([chosen], float("inf"), progress)
    events, names, _ = number_log(log, Names(), order, one_user=True)
    model = make_base(events, log.user_bounds, names(0).copy(), min_users, progress)
    fingerprints = fingerprints_of(log, model.shared.actions.names)
    return Base(model, dict(chosen.params), min_users, len(log.users), None, fingerprints)


def load_base(path: str | Path) -> Base:
    """The base that `Base.save` wrote.

    >>> import tempfile
    >>> from spa_core import read_log
    >>> base = learn_base(read_log("team"), min_users=2)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     base.save(f"{folder}/team.base")
    ...     load_base(f"{folder}/team.base").id == base.id
    True
    """
    saved = read_file(path, BASE)
    if saved.predictor != Mixer.name:
        raise InputError(f"{path} holds {saved.predictor!r:.60}, which needs a newer spa-tui.")
    try:
        params = Mixer(**saved.params).params
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    with reporting_damage(path):
        min_users, users = saved.integers("users", 2, low=1).tolist()
        require(min_users <= users)
        base = Base(MixerBase.from_saved(saved), params, min_users, users, Path(path))
        if "fingerprints" not in saved.arrays:
            return base
        return replace(base, fingerprints=saved.integers("fingerprints", high=_LARGEST_HASH))
