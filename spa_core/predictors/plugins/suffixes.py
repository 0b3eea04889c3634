"""The suffix of a plug-in that has no `predict_suffix`, which is drawn from its rankings."""

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.event import LEARN, NOTHING, OBSERVE, Names, coming_after
from spa_core.predictors.model import Model
from spa_core.predictors.structures.candidates import LISTED
from spa_core.predictors.suffixes.central import most_central
from spa_core.predictors.suffixes.sampling import CHOICES, end_known_to, path_drawer, room_for_paths


def drawn_suffix(model: Model, coming: Array, names: Names) -> list[str]:
    """The most central of some paths, along which copies of the model are taken."""
    end = end_known_to(model, names)
    imagined = _Imagined(model, coming, names)
    paths, ranking = room_for_paths(end)
    _draw(imagined, paths, ranking, end)
    known = imagined.names.actions.names
    return [known[number] for number in most_central(paths, len(known))]


class _Imagined:
    """For each path: the model that has followed it, and the event that comes next."""

    def __init__(self, model: Model, coming: Array, names: Names) -> None:
        self._real = model
        # A plug-in may name an action that never came, which then needs a number.
        self.names = names.copy().with_all_but_actions_of(names)
        self._paths = {0: (model, coming)}

    def rank(self, path: int, ranking: Array) -> None:
        model, coming = self._paths[path]
        best = model.best(coming.item(), self.names, CHOICES)
        listed = [(self.names.actions.add(action), 0, share) for action, share in best]
        ranking[0] = np.array(listed + [(NOTHING, 0, 0.0)] * (CHOICES - len(best)), LISTED)

    def move_on(self, path: int, action: int) -> None:
        model, coming = self._paths[path]
        if model is self._real or sum(model is other for other, _ in self._paths.values()) > 1:
            model = model.clone()
        event = coming.copy()
        event["action"] = action
        event["mode"] = OBSERVE if model.can_observe else LEARN
        model.run(event, self.names)
        self._paths[path] = model, coming_after(event[0])

    def branch(self, path: int, other: int) -> None:
        self._paths[other] = self._paths[path]


_draw = path_drawer(_Imagined.rank, _Imagined.move_on, _Imagined.branch)
