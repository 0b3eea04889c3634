"""The interface through which bulk runs, the screen and the library all drive a predictor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence, Set
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.predictors.event import EVENT, NOTHING, Names, Row
from spa_core.predictors.inside import Inside
from spa_core.predictors.narrowing import Narrowing
from spa_core.predictors.offer import Offer
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.candidates import LISTED, OUTCOME
from spa_core.predictors.timing.estimates import TimePrediction
from spa_core.predictors.wording import Wording
from spa_core.progress import Progress, silent

NO_EVENTS = np.zeros(0, EVENT)
NO_OUTCOMES = np.zeros(0, OUTCOME)
NO_LISTS = np.zeros((0, 0), LISTED)
CHUNK = 1 << 15
"""Events between two chances to stop."""
RANKED = 1000
"""The most actions that a plug-in is asked to rank: distant ranks count towards `mrr` too."""
Listed: TypeAlias = Iterable[tuple[int, int, float]]
"""The fields of some LISTED candidates."""


class Prediction(NamedTuple):
    """An action that may come next, with its probability. `predict` returns a list of these.

    >>> from spa_core import Frequent
    >>> predictor = Frequent()
    >>> for action in ["open", "open", "open", "save"]:
    ...     predictor.learn(action)
    >>> best = predictor.predict()[0]
    >>> best.action, best.probability
    ('open', 0.75)
    """

    action: str
    probability: float


class Evidence(NamedTuple):
    """One term of an action's probability."""

    source: str
    """Where it comes from. In a model's own terms, "{context}" is the last `order` actions."""
    detail: str
    """The counts and weights behind it."""
    share: float
    """Its part of the probability; the parts add up to the whole."""
    order: int = 0


class Explanation(NamedTuple):
    """Why an action has the probability that it has."""

    action: str
    probability: float
    evidence: list[Evidence]


class Model(ABC):
    """What one predictor has learned, with a table of the sessions that are open over it.

    It takes numbered events, each of which names its session's slot in that table. `Predictor`
    wraps it for programs, which give events one at a time and by name. A `coming` event is an array
    of one event that the model is only asked about; `coming_event` makes one.
    """

    takes_sessions = True
    """Whether several sessions may be open at once. If not, it must be given each one whole."""
    has_pools = True
    """Whether it keeps what it learns in pools, which the clones of a `frozen` model share."""

    @property
    def can_observe(self) -> bool:
        """Whether it can move a session on without learning."""
        return True

    # Events

    @abstractmethod
    def run(
        self, events: Array, names: Names, outcomes: Array = NO_OUTCOMES, lists: Array = NO_LISTS
    ) -> None:
        """Predict each event, and then do with it what its mode says.

        The last `len(outcomes)` events are scored into `outcomes`, and their best candidates fill
        the lines of `lists`, if it has any columns. An event of mode ASK is scored like any other,
        and changes nothing.
        """

    @abstractmethod
    def run_typed(self, events: Array, names: Names, outcomes: Array, lists: Array) -> None:
        """As `run`, but every event is also entered key by key, and scored into TYPED_OUTCOME."""

    @abstractmethod
    def run_offered(
        self, events: Array, names: Names, outcomes: Array, lists: Array, offer: Offer
    ) -> None:
        """As `run`, but every event is scored, on the ranking of only the actions on `offer`."""

    def step(self, event: Row, names: Names) -> None:
        """`run` one event that is learned or observed. A model can do this without arrays."""
        self.run(np.array([event], EVENT), names)

    def learn_all(self, events: Array, names: Names, progress: Progress = silent) -> None:
        """Learn many events, one by one. If `progress` stops it, it has learned those so far."""
        for start in range(0, len(events), CHUNK):
            progress("Learning", start / len(events))
            self.run(events[start : start + CHUNK], names)

    def fit(self, events: Array, names: Names, progress: Progress = silent) -> None:
        """Train offline on whole sessions, for use on unseen ones. Under `cases`, END follows each.

        Unlike `learn_all`, it may pass over them as it likes. They all have slot 0.
        """
        self.learn_all(events, names, progress)

    def fit_base(
        self,
        events: Array,
        user_bounds: Array,
        names: Names,
        min_users: int,
        progress: Progress = silent,
    ) -> "Model":
        """Train a new model on other users' events, and return the model that new users copy.

        Their names continue from `names`. By default it learns every event, whatever `min_users`.
        """
        self.learn_all(events, names, progress)
        return self

    # Sessions

    @abstractmethod
    def end_session(self, slot: int) -> None:
        """Clear a slot, so that its next event is the first of a session."""

    @abstractmethod
    def recent_actions(self, slot: int) -> list[int]:
        """The session's latest actions, oldest first: all of them, or the last REMEMBERED."""

    # Predictions

    def _ask(self, coming: Array, names: Names) -> None:
        """Make the answer about a coming event the latest prediction."""
        self.run(coming, names, np.zeros(1, OUTCOME))

    def best_listed(self, coming: Row, names: Names, depth: int) -> Listed:
        """Ask about a coming event, and return its `depth` best candidates."""
        lists = np.zeros((1, depth), LISTED)
        self.run(np.array([coming], EVENT), names, np.zeros(1, OUTCOME), lists)
        best: Listed = lists[0].tolist()
        return best

    def best(self, coming: Row, names: Names, top_k: int) -> list[Prediction]:
        """The likeliest actions of a coming event, best first."""
        known, best = names.actions.names, []
        # A huge `top_k` is cut in steps of RANKED, since each depth gets a buffer of its own.
        depth = top_k if top_k <= RANKED else min(top_k, (len(known) // RANKED + 2) * RANKED)
        for number, _, probability in self.best_listed(coming, names, depth):
            if number == NOTHING:
                break
            action = known[number] if number >= 0 else names.action_name(number)
            best.append(tuple.__new__(Prediction, (action, probability)))  # twice as fast
        return best

    @abstractmethod
    def last_seen(self, actions: Array) -> Array:
        """For each action, a number that is higher the later it was learned; 0 if it never was."""

    def evidence(self, action: int) -> list[Evidence]:
        """The terms of the probability that the latest prediction gave to `action`, if known."""
        return []

    def knows(self, action: int) -> bool:
        """Whether it could give the action a probability."""
        return bool(self.last_seen(np.array([action]))[0])

    @abstractmethod
    def among(
        self, coming: Array, names: Names, narrowing: Narrowing, most: int
    ) -> list[Prediction]:
        """The `most` best of the actions in `narrowing`, given that one of them comes."""

    @abstractmethod
    def complete(self, coming: Array, names: Names, typed: str) -> str | None:
        """The whole line that it suggests for `coming` once `typed` is typed, if any."""

    @abstractmethod
    def suffix(self, coming: Array, names: Names) -> list[str]:
        """The actions that it expects from `coming` on: see `Predictor.predict_suffix`."""

    def time(self, coming: Array, names: Names) -> TimePrediction:
        """When it expects `coming` and its session's last event, if it has a sense of time."""
        return TimePrediction(None, None)

    def explain_completion(self, coming: Array, names: Names, typed: str) -> Explanation | None:
        """Why `complete` chose each piece of its suggestion; None if it took a line whole."""
        return None

    @abstractmethod
    def inside(self, coming: Array, names: Names, also: Iterable[str] = ()) -> Inside:
        """What it consults to answer `coming`. Rows list these actions `also`, however weak."""

    def inside_again(
        self, coming: Array, names: Names, also: Iterable[str] = ()
    ) -> Callable[[], Inside] | None:
        """A function that calls `inside` with the session put back to where it stands now.

        Calling it after an event shows what learning the event changed. It is None for a model
        that cannot put a session back.
        """
        return None

    def explain(self, coming: Array, names: Names, action: str) -> Explanation:
        """The terms behind the probability that `action` is the answer to `coming`."""
        number = names.actions.get(action)
        if number < 0 or not self.knows(number):
            if action not in names.novel:
                return Explanation(action, 0.0, [])
            number = names.novel_number(action)
        coming, outcome = coming.copy(), np.zeros(1, OUTCOME)
        coming["action"] = number
        self.run(coming, names, outcome)
        if number < 0 and outcome["probability"][0] == 0:
            return Explanation(action, 0.0, [])

        wording = self.wording(coming, names)
        evidence = [
            term._replace(source=wording.filled(term.source, term.order))
            for term in self.evidence(number)
        ]
        return Explanation(action, float(outcome["probability"][0]), evidence)

    def wording(self, coming: Array, names: Names, also: Iterable[str] = ()) -> Wording:
        """The names that apply at `coming`."""
        recent = [] if coming["opens"][0] else self.recent_actions(int(coming["session"][0]))
        state = names.state_name(int(coming["state"][0]))
        return Wording(names, recent, state, [names.actions.get(action) for action in also])

    # Copies and files

    @abstractmethod
    def clone(self) -> Self:
        """An independent copy."""

    def restarted(self, origin: Self) -> Self:
        """A model like `origin`, of which this one was cloned. It may reuse this one's memory."""
        return origin.clone()

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that it has in use."""

    @property
    def reached_limit(self) -> bool:
        """Whether it has forgotten something to stay within its parameter `memory`."""
        return False

    @abstractmethod
    def save(self, slots: Sequence[int], names: Names) -> dict[str, Array]:
        """What it has learned and the sessions in these slots, with nothing of any uncut text."""

    def _recency(self, names: Names) -> Array:
        """Each action's rank by `last_seen`, from 1, or 0. A file must tell only their order."""
        last_seen = self.last_seen(np.arange(len(names.actions)))
        return np.unique(np.append(0, last_seen), return_inverse=True)[1][1:]

    @abstractmethod
    def load(self, saved: Saved, names: Names) -> Array:
        """Fill a new model with what `save` returned. The sessions go to slots 0, 1, 2 and so on.

        It returns the events that are still to be learned, in further slots: none, unless the
        algorithm keeps the sequences themselves.
        """

    def without(
        self, forgotten: Set[str], names: Names, slots: int, new_model: Callable[[], "Model"]
    ) -> tuple["Model", Names]:
        """Drop the `forgotten` actions and all unused names. Returns the model and names that stay.

        The names keep their order. Sessions in the first `slots` slots are cleared if they hold a
        forgotten action. It may change in place, or fill a `new_model`.
        """
        if forgotten:
            raise InputError("A predictor of your own cannot be made to forget single actions.")
        return self, names
