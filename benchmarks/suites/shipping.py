"""The store: it gives the figures of `evaluate`, loses nothing, and leaves time for a server."""

import logging
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.report import Figure
from spa_core import Base, InputError, Log, Mixer, Store, evaluate, learn_base, read_log
from spa_core.logs import log_from_columns
from spa_core.predictors.built_in import BUILT_IN
from spa_core.shipping import store as store_module
from spa_core.shipping import store_users

_EVERYTHING = 10**6  # as a top_k
_USERS = 4  # whom a writer takes in turn
_MANY_USERS = """
import re, sys
from benchmarks.suites.shipping import events_of, part_of
from spa_core import Store, read_log
events = events_of(part_of(read_log(sys.argv[1]), range(20), 20))
with Store(sys.argv[2], base=sys.argv[3]).compile() as store:
    for user in range(int(sys.argv[4])):
        for event in events[user % 20 * 20 :][:20]:
            store.learn(user, event.action, **event.keywords)
        store.predict(user)
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


class Call(NamedTuple):
    """One event of a log, as a host would give it."""

    user: str
    action: str
    keywords: dict[str, Any]


def measure(data: Path) -> Iterator[Figure]:
    """Every figure of this suite."""
    source = data / "logs/visual-studio.csv.gz"
    studio = read_log(source)
    long_users = np.flatnonzero(np.diff(studio.user_bounds) >= 2500).tolist()
    part = part_of(studio, long_users[:4], 2500)
    base = learn_base(part_of(studio, long_users[4:], 5000))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind, start in [*((kind, None) for kind in BUILT_IN), (BUILT_IN[0], base)]:
            title = kind.title if start is None else f"{kind.title} on a base"
            wrong = differences(folder / f"{title}.db", part, kind.name, start, restart_every=1500)
            yield Figure(f"{title}: of {len(part):,} events, unlike evaluate", wrong, "", at_most=0)

        for title, (acknowledged, lost) in {
            "200 kills": after_kills(folder / "kills.db", 100),
            "two processes writing at once": after_two_writers(folder / "two.db", 5000),
            "20 full disks": after_full_disks(folder / "full.db", 20),
        }.items():
            yield Figure(f"{title}: of {acknowledged:,} events, lost", lost, "", at_most=0)

        yield from _speed(folder / "speed.db", events_of(part), base)
        base.save(folder / "studio.base")
        arguments = source, folder / "many.db", folder / "studio.base", "3000"
        peak = subprocess.check_output([sys.executable, "-c", _MANY_USERS, *map(str, arguments)])
        yield Figure("peak memory, with the cache full", int(peak) / 1000, "MB", at_most=500)
        yield from _one_model(folder / "shop.db", data / "clicks")


# What was measured is what ships


def part_of(log: Log, users: Any, length: int) -> Log:
    """The first so many events of these users."""
    bounds = list(pairwise(log.user_bounds.tolist()))
    chosen = [
        each for user in users for each in events_of(log, bounds[user][0], length, bounds[user][1])
    ]
    return log_from_columns(
        [each.action for each in chosen],
        user=[each.user for each in chosen],
        session=[str(each.keywords["session"]) for each in chosen],
        time=np.array([each.keywords["time"] for each in chosen]),
    )


def events_of(log: Log, start: int = 0, length: int | None = None, stop: int = 0) -> list[Call]:
    """A log's events, or some of them, in the order in which `evaluate` plays them."""
    order = log.time_order()
    indexes = (np.arange(len(log)) if order is None else order)[start : stop or None][:length]
    users = log.user_bounds.searchsorted(indexes, "right") - 1
    sessions = log.session_bounds.searchsorted(indexes, "right") - 1
    return [
        Call(
            log.users[user],
            log.actions[log.action[index]],
            {
                "session": session,
                "state": None if log.state is None else log.states[log.state[index]],
                "time": None if log.time is None else float(log.time[index]),
                "context": {name: c.values[c.codes[index]] for name, c in log.context.items()},
            },
        )
        for index, user, session in zip(indexes, users, sessions.tolist(), strict=True)
    ]


def differences(path: Path, log: Log, spec: str, base: Base | None, restart_every: int) -> int:
    """On how many events a store predicts otherwise than `evaluate` does.

    It compares the top probability and that of the action that came. The users take turns, and the
    store is by turns closed and abandoned.
    """
    trace = evaluate(log, [spec], base=base, keep_traces=True).results[0].trace
    assert trace is not None
    events, found = events_of(log), np.zeros((len(log), 2))
    places = np.arange(len(log)) - np.repeat(log.user_bounds[:-1], np.diff(log.user_bounds))
    store = Store(path, spec, base)
    for done, position in enumerate(np.argsort(places, kind="stable").tolist(), 1):
        user, action, keywords = events[position]
        asked = {"state": keywords["state"], "session": keywords["session"]}
        best = store.predict(user, _EVERYTHING, **asked)
        found[position] = best[0].probability if best else 0, dict(best).get(action, 0)
        store.learn(user, action, **keywords)
        if done % restart_every == 0:
            if done // restart_every % 2:
                store.close()
            store = Store(path, spec, base)
    store.close()
    expected = np.column_stack([trace.confidence, trace.probability])
    return int((~np.isclose(found, expected, rtol=1e-6, atol=1e-30).all(axis=1)).sum())


# Nothing is lost


class Writer:
    """A forked process that learns actions of its own, and reports how each one fared."""

    _numbers = count()

    def __init__(self, path: Path, events: int, prepare: Callable[[], object] = int) -> None:
        self.number = next(self._numbers)
        self._reports, reporting = os.pipe()
        self.process = os.fork()
        if not self.process:
            try:
                prepare()
                self._write(path, events, reporting)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(reporting)

    def _write(self, path: Path, events: int, reporting: int) -> None:
        # So that kills and full disks often meet a snapshot, an opening or a closing.
        store_users.SNAPSHOT_EVENTS, store_module.UPKEEP_SECONDS = 10, 0.01
        logging.disable(logging.WARNING)
        for first in range(0, events, 250):
            with Store(path, "frequent", record=_record_of(path)) as store:
                for event in range(first, min(first + 250, events)):
                    try:
                        store.learn(event % _USERS, f"{self.number} {event}")
                    except InputError:
                        store.predict(event % _USERS, 1)  # it must still answer
                        os.write(reporting, b"-")
                    else:
                        os.write(reporting, b"+")

    def wait_for_an_event(self) -> None:
        """Wait until it has reported one, or has ended."""
        select.select([self._reports], [], [])

    def answers(self) -> dict[str, bool]:
        """Once it has ended: whether each action was acknowledged, or else refused."""
        with os.fdopen(self._reports, "rb") as pipe:
            marks = pipe.read().decode()
        status = os.waitstatus_to_exitcode(os.waitpid(self.process, 0)[1])
        if status not in (0, -signal.SIGKILL):
            raise RuntimeError("A writer failed.")
        return {f"{self.number} {event}": mark == "+" for event, mark in enumerate(marks)}


def _record_of(path: Path) -> Path:
    return path.with_suffix(".jsonl")


def _checked(path: Path, answers: dict[str, bool]) -> tuple[int, int]:
    """How many were acknowledged, and how many are lost, doubled, or there though refused.

    Each must be right both in the store and in its record.
    """
    log = read_log(_record_of(path))
    recorded = Counter(log.actions[each] for each in log.action.tolist())
    times: Counter[str] = Counter()
    with Store(path, "frequent") as store:
        for user in range(_USERS):
            best = store.predict(user, _EVERYTHING)
            times.update({action: round(share / best[-1].probability) for action, share in best})
    wrong = sum(not times[action] == recorded[action] == kept for action, kept in answers.items())
    return sum(answers.values()), wrong + len(times - recorded)


def after_kills(path: Path, rounds: int) -> tuple[int, int]:
    """Each round starts two writers, and kills each at a random moment, mostly once it writes."""
    Store(None, "frequent").compile()
    chance = random.Random(0)
    answers: dict[str, bool] = {}
    for _ in range(rounds):
        writers = [Writer(path, 10_000), Writer(path, 10_000)]
        for writer in writers:
            if chance.random() < 0.75:
                writer.wait_for_an_event()
            time.sleep(chance.uniform(0, 0.05))
            os.kill(writer.process, signal.SIGKILL)
        for writer in writers:
            answers |= writer.answers()
    return _checked(path, answers)


def after_two_writers(path: Path, events: int) -> tuple[int, int]:
    """Both make the file at once, and then write for the same users."""
    Store(None, "frequent").compile()
    first, second = Writer(path, events), Writer(path, events)
    return _checked(path, first.answers() | second.answers())


def after_full_disks(path: Path, rounds: int) -> tuple[int, int]:
    """Each round's writer has a limit on the size of its files, from nothing upwards."""
    import resource  # not at the top, since Windows has none

    Store(path, "frequent", record=_record_of(path)).compile().close()
    answers: dict[str, bool] = {}
    for room in np.linspace(0, 500_000, rounds, dtype=int).tolist():

        def fill_disk(room: int = room) -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        answers |= Writer(path, 100, fill_disk).answers()
    if all(answers.values()):
        raise RuntimeError("The disk never filled.")
    return _checked(path, answers)


# Speed


def _speed(path: Path, events: list[Call], base: Base) -> Iterator[Figure]:
    with Store(path, base=base).compile() as store:

        def seconds(user: int, event: Call) -> float:
            began = time.perf_counter()
            store.predict(user, session=event.keywords["session"])
            store.learn(user, event.action, **event.keywords)
            return time.perf_counter() - began

        slowest = float(np.percentile([seconds(-1, event) for event in events], 99)) * 1000
        yield Figure("predict and learn for one user, 99th percentile", slowest, "ms", at_most=1)
        began = time.process_time()
        for step in range(100):
            for user in range(1000):
                seconds(user, events[user * 9 + step])
        rate = 100_000 / (time.process_time() - began)
        yield Figure("predict and learn over 1,000 new users", rate, "per CPU s", at_least=5000)
        began = time.process_time()
    yield Figure("closing, with a snapshot for each", time.process_time() - began, "CPU s")


def _one_model(path: Path, clicks: Path) -> Iterator[Figure]:
    """Mixer has learned yoochoose's earlier sessions, and serves the later ones to one user."""
    trained = Mixer().learn_log(read_log(clicks / "yoochoose-train.csv.gz"))
    events = events_of(read_log(clicks / "yoochoose-test.csv.gz"))
    with Store(path, trained, max_sessions=10_000).compile() as store:
        began = time.process_time()
        for _, action, keywords in events:
            store.learn("everyone", action, **keywords)
            store.predict("everyone", 20, session=keywords["session"])
        rate = len(events) / (time.process_time() - began)
        yield Figure("one model for all visitors: learn and predict 20", rate, "per CPU s")
        began = time.process_time()
        store.snapshot()
        yield Figure("one model for all visitors: a snapshot", time.process_time() - began, "CPU s")
