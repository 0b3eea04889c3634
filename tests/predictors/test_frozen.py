"""Frozen models and their clones are as independent as ordinary copies."""

import os

import numpy as np
import pytest

from spa_core.evaluation.runner import Runner
from spa_core.evaluation.stream import Origin, Stream
from spa_core.predictors.registry import DEFAULT_LINE_UP, create
from spa_core.predictors.structures import frozen as freezing
from spa_core.predictors.structures.frozen import CAN_SHARE, frozen, thawed
from spa_core.predictors.structures.pool import Pool, copied, in_use, new_pool
from tests.generated import as_log, sessions

STREAM = Stream.of(as_log(sessions(1, events=900, alphabet=40)))
linux = pytest.mark.skipif(not CAN_SHARE, reason="needs files in memory")


@pytest.fixture(autouse=True)
def every_pool_is_large(monkeypatch):
    monkeypatch.setattr(freezing, "_LARGE_BYTES", 1)


def play(model, start, stop):
    outcomes, _ = Runner(STREAM, Origin([model]), start, model).advance(stop)
    return outcomes.tolist()


@pytest.mark.parametrize("name", DEFAULT_LINE_UP)
def test_a_model_goes_on_alike_whatever_its_clones_and_their_source_do(name):
    predictor = create(name).compile()
    expected, model = play(predictor.new_model(), 0, 900), predictor.new_model()
    play(model, 0, 300)
    first = frozen(model)
    distracted, waiting = first.clone(), first.clone()
    play(distracted, 600, 900)
    model = thawed(first)  # while it has clones
    assert play(model, 300, 450) == expected[300:450]
    model = thawed(frozen(model))  # with none
    twin = model.clone()
    assert play(model, 450, 600) == expected[450:600]
    assert play(frozen(model).clone(), 600, 900) == expected[600:]
    assert play(twin, 450, 900) == expected[450:]
    assert play(waiting, 300, 900) == expected[300:]


class Numbers:
    has_pools = True

    def __init__(self, pool: Pool):
        self.pool = pool

    def clone(self):
        return Numbers(copied(self.pool))


def counting(count=100_000):
    model = Numbers(new_pool("i8", count))
    in_use(model.pool)[:] = np.arange(count)
    return model


@linux
def test_a_clone_maps_its_source_and_their_files_close_with_them():
    def open_files():
        with os.scandir("/proc/self/fd") as links:
            return {each.name for each in links}

    before, model = open_files(), frozen(counting())
    twin = model.clone()
    assert not twin.pool.items.flags.owndata
    in_use(twin.pool)[5] = -1
    assert (in_use(model.pool) == np.arange(100_000)).all()
    del model, twin
    assert len(open_files()) <= len(before)


@linux
def test_without_a_file_a_frozen_model_is_an_ordinary_one(monkeypatch):
    def refuse(name):
        raise OSError(24, "Too many open files")

    monkeypatch.setattr(os, "memfd_create", refuse)
    assert (in_use(frozen(counting()).clone().pool) == np.arange(100_000)).all()
