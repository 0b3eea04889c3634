"""Drawing many paths from a predictor's rankings, each action given those drawn before it.

Paths that have agreed so far form a *group*, which is ranked only once. Its paths are then spread
evenly over the ranked actions by their probabilities, so that a sure predictor makes just one
path. The draws depend only on the rankings, so the same question always gets the same answer.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.event import END, NOTHING, Names
from spa_core.predictors.structures.candidates import LISTED
from spa_core.predictors.suffixes.central import Paths

WITHOUT_END = 5
"""How many actions a suffix has where sessions have no end."""
LONGEST = 200
"""A drawn path stops here if it has not ended."""
DRAWN = 32
"""How many paths are drawn from a built-in predictor."""
CHOICES = 8
"""Each action is drawn from so many of the likeliest."""


def end_known_to(model: Any, names: Names) -> int:
    """The number of END if the `Model` has learned that sessions end, or else NOTHING."""
    end = names.actions.get(END)
    return end if end >= 0 and model.last_seen(np.array([end]))[0] else NOTHING


def room_for_paths(count: int, end: int) -> tuple[Paths, Array]:
    """What a `path_drawer` fills: the paths, and one line of LISTED for a ranking."""
    most = WITHOUT_END if end == NOTHING else LONGEST
    paths = Paths.within(np.empty(count * most, np.int32), count)
    return paths, np.zeros((1, CHOICES), LISTED)


@kernel
def _chance(path: int, length: int) -> float:
    """A number from 0 up to 1 that looks random."""
    mixed = path * LONGEST + length + 1
    for _ in range(3):
        mixed = (mixed * 0x2545F491 + 0x3C6EF35F) & 0x7FFFFFFF
        mixed ^= mixed >> 15
    return mixed / 0x80000000


@kernel
def _action_at(ranking: Array, share: float) -> int:
    """The action at this share of the way through the ranking's probabilities."""
    total = 0.0
    for rank in range(CHOICES):
        total += ranking[0, rank]["probability"]
    left, rank = share * total, 0
    while rank < CHOICES - 1 and ranking[0, rank + 1]["action"] != NOTHING:
        left -= ranking[0, rank]["probability"]
        if left < 0:
            break
        rank += 1
    return int(ranking[0, rank]["action"])


def path_drawer(
    rank: Callable[[Any, int, Array], None],
    move_on: Callable[[Any, int, int], None],
    branch: Callable[[Any, int, int], None],
) -> Callable[[Any, Paths, Array, int], None]:
    """A kernel that draws paths until they reach the action `end`, or the room for them runs out.

    It hands its first argument, which holds an imagined session for each path, to three functions.
    `rank` fills the ranking for a path's next action; `move_on` adds an action to the path that was
    just ranked; and `branch` copies one path's session to another. Path 0 starts as the real
    session. A group's paths are kept as its first one, whose weight is their number.
    """

    @kernel
    def divide(sessions: Any, paths: Paths, ranking: Array, first: int) -> None:
        """Draw the next action of each path in a group. Those that differ become new groups."""
        size, length, actions = int(paths.weights[first]), paths.lengths[first], paths.actions
        start, offset, leader = paths.starts[first], _chance(first, int(length)), first
        paths.weights[first] = 0
        for member in range(size):
            action = _action_at(ranking, (member + offset) / size)
            if member > 0 and action != actions[paths.starts[leader] + length]:
                leader = first + member
                branch(sessions, first, leader)
                paths.lengths[leader] = length
                for place in range(length):
                    actions[paths.starts[leader] + place] = actions[start + place]
            actions[paths.starts[leader] + length] = action
            paths.weights[leader] += 1

    @kernel
    def draw(sessions: Any, paths: Paths, ranking: Array, end: int) -> None:
        count = len(paths.weights)
        most = len(paths.actions) // count
        for path in range(count):
            paths.starts[path] = path * most
        paths.weights[0] = count
        for path in range(count):
            is_drawn = path > 0  # a later group begins with the action that set it apart
            while paths.weights[path] > 0:
                if not is_drawn:
                    rank(sessions, path, ranking)
                    if ranking[0, 0]["action"] == NOTHING:
                        break
                    divide(sessions, paths, ranking, path)
                action = int(paths.actions[paths.starts[path] + paths.lengths[path]])
                if action == end:
                    break
                paths.lengths[path] += 1
                if paths.lengths[path] == most:
                    break
                if is_drawn:  # a model may need its latest prediction to move a session on
                    rank(sessions, path, ranking)
                move_on(sessions, path, action)
                is_drawn = False

    return draw
