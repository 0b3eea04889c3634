"""Ranker: an index of past sessions, a shortlist from it, and a small network over its counts.

    parts       its parameters, and what it holds
    votes       searching the index, and choosing the shortlist
    profiles    what it notes about each action: popularity, habits and a vector
    features    from all of those to the network's input
    algorithm   the three steps
    explaining  its evidence and its inside
    saving      its arrays in a file

This file trains it offline.
"""

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.ranker.algorithm import ALGORITHM
from spa_core.predictors.algorithms.ranker.parts import PARAMETERS, empty_model
from spa_core.predictors.event import Names
from spa_core.predictors.searching import SearchingModel, SearchingPredictor
from spa_core.progress import Progress, share_of, silent

TRAINED_EVENTS = 90_000
"""`fit` trains the network on so many of the latest events, or on the later half of fewer."""
_BLOCKS = 3
_STRIDE = 500  # events between two changes of the rate


class RankerModel(SearchingModel):
    """A ranker that can also be trained offline."""

    def fit(self, events: Array, names: Names, progress: Progress = silent) -> None:
        # The network practises on each block while the index has only the earlier events, so it
        # meets what a frozen model will: counts that are somewhat out of date.
        trained = min(TRAINED_EVENTS, len(events) // 2)
        first, *blocks = np.split(
            events, len(events) - trained * np.arange(_BLOCKS, 0, -1) // _BLOCKS
        )
        self.store_all(first, names, share_of(progress, 0, 0.05, 1))
        for number, block in enumerate(blocks):
            paces = 1 - number / _BLOCKS, 1 - (number + 1) / _BLOCKS
            part = share_of(share_of(progress, 0.05, 0.95, 1), number, 1, _BLOCKS)
            self.practise(block, names, paces, part)
            self.store_all(block, names)

    def practise(
        self, events: Array, names: Names, paces: tuple[float, float], progress: Progress = silent
    ) -> None:
        """Train the network on whole sessions, without storing them.

        Its rate is multiplied by a pace, which goes from the first of `paces` to the second.
        """
        events, net, work = events.copy(), self.memory.model.net, self.memory.model.work
        events["session"], events["opens"][:1], rate = 1, True, float(net["rate"])
        work["only_practises"] = True
        try:
            for start in range(0, len(events), _STRIDE):
                progress("Learning", start / len(events))
                net["rate"] = rate * np.interp(start, (0, len(events)), paces)
                self.run(events[start : start + _STRIDE], names)
        finally:
            net["rate"], work["only_practises"] = rate, False
            self.end_session(1)


class Ranker(SearchingPredictor):
    """For clicks on thousands of items: similar sessions make a shortlist, and a network ranks it.

    One model serves all visitors, each of whom is a session of it. Its probabilities leave room for
    an action that it has not thought of.

    >>> predictor = Ranker()
    >>> for visitor, actions in enumerate(["tent pegs", "shoes socks"] * 5):
    ...     for action in actions.split():
    ...         predictor.learn(action, session=visitor)
    >>> predictor.observe("tent", session="new")
    >>> predictor.predict(top_k=1, session="new")[0].action
    'pegs'
    """

    name, title = "ranker", "Ranker"
    parameters = PARAMETERS
    adjustable = "rate", "sample", "memory"
    interpreting_cost = 200.0
    algorithm, empty_model, model_class = ALGORITHM, empty_model, RankerModel
