"""Trees of action sequences as they are saved: level by level, as a parent and an action a node.

Saving nodes in the order in which they were made would give back the history that made them. The
first `roots` nodes have no parent and are not saved. The others are numbered on from there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.session import REMEMBERED

_DEEPEST = REMEMBERED + 1


class Tree(NamedTuple):
    """A loaded tree, in which no node has two children for one action."""

    parent: Array
    """For each node that is not a root. They never fall."""
    action: Array
    roots: int

    def levels(self) -> Iterator[slice]:
        """The parts of `parent` and `action` that are one action deep, then two, and so on."""
        start = 0
        while start < len(self.parent):
            stop = int(self.parent.searchsorted(start + self.roots))
            yield slice(start, stop)
            start = stop


def level_order(parent: Array, rank: Array, roots: int) -> tuple[Array, Array]:
    """The order in which to save the nodes after the roots, and their parents as then numbered.

    Siblings are put in order of `rank`.
    """
    number = np.append(np.arange(roots), np.full(len(parent), -1))
    order, waiting, done = np.empty(len(parent), np.int64), np.arange(len(parent)), 0
    while len(waiting):
        above = number[parent[waiting]]
        level, waiting = waiting[above >= 0], waiting[above < 0]
        level = level[np.argsort(above[above >= 0] << 32 | rank[level])]
        order[done : done + len(level)] = level
        number[level + roots] = np.arange(done, done + len(level)) + roots
        done += len(level)
    return order, number[parent[order]]


def load_tree(saved: Saved, name: str, roots: int, deepest: int = _DEEPEST) -> Tree:
    """The tree that `saved_tree` gave under this name, which has at most `deepest` levels."""
    parent = saved.integers(f"{name}.parent_step").cumsum()
    action = saved.actions(f"{name}.action", len(parent))
    require(parent < np.arange(len(parent)) + roots)
    require(np.diff(np.sort(parent << 32 | action)) > 0)
    tree = Tree(parent, action, roots)
    for depth, _ in enumerate(tree.levels(), 1):
        require(depth <= deepest)
    return tree


def saved_tree(name: str, parent: Array, action: Array) -> dict[str, Array]:
    """The arrays for nodes that are in `level_order`."""
    return {f"{name}.parent_step": np.diff(parent, prepend=0), f"{name}.action": action}
