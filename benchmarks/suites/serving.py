"""`spa-tui serve` on visual-studio: the figures of `evaluate`, its speed and its memory. Linux."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import numpy as np

from benchmarks.report import Figure
from benchmarks.terminal import COMMAND
from spa_core import evaluate, learn_base, load_base, read_log
from spa_core.logs import Log
from spa_core.predictors.built_in import BUILT_IN

_COMPARED_USERS, _COMPARED_EVENTS, _STARTS = 4, 3000, 3
_THRESHOLD, _TURN_LINES = 0.4, 20_000
_BUSY_USERS, _BUSY_PAIRS, _STORED_USERS = 1000, 100_000, 100_000


class _Server:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.pid, self.requests, self.answers = process.pid, process.stdin, process.stdout

    def results(self, lines: Sequence[bytes]) -> list[Any]:
        """Send them without waiting, as many users at once would."""

        def send() -> None:
            self.requests.writelines(lines)
            self.requests.flush()

        sender = Thread(target=send)
        sender.start()
        answers = list(islice(self.answers, len(lines)))
        sender.join()
        return [json.loads(each)["result"] for each in answers]

    @property
    def cpu_seconds(self) -> float:
        """Of the thread that serves."""
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9

    @property
    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


@contextmanager
def _serving(*arguments: object) -> Iterator[_Server]:
    command, pipe = [*COMMAND, "serve", *map(str, arguments)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as process:
        try:
            yield _Server(process)
        finally:
            process.terminate()


def _request(method: str, user: object, **params: object) -> bytes:
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"user": user, **params}}
    return json.dumps(message).encode() + b"\n"


def _pair(log: Log, user: object, event: int, **asking: object) -> list[bytes]:
    assert log.time is not None
    action = log.actions[log.action[event]]
    return [
        _request("predict", user, **asking),
        _request("learn", user, action=action, time=log.time[event]),
    ]


def measure(data: Path) -> Iterator[Figure]:
    log = read_log(data / "logs" / "visual-studio.csv.gz")
    longest = np.argsort(-np.diff(log.user_bounds))
    starts = log.user_bounds[longest].tolist()
    with TemporaryDirectory() as name:
        folder = Path(name)
        base = folder / "ide.base"
        learn_base(log).save(base)
        yield from _same_figures(log, longest[:_COMPARED_USERS].tolist(), base, folder)
        yield from _one_user(log, starts[0], ["--base", base, "--store", folder / "one.db"], folder)
        yield from _busy(log, base, folder)
        yield from _stored(log, ["--base", base, "--store", folder / "all.db"])


def _same_figures(log: Log, users: Iterable[int], base: Path, folder: Path) -> Iterator[Figure]:
    """Some users' first events are fed in turns, with restarts. Every event is compared."""
    firsts, opens = [int(log.user_bounds[user]) for user in sorted(users)], {*log.session_bounds}
    sessions = log.session_bounds.searchsorted(np.arange(len(log)), "right")
    assert log.time is not None
    rows = [
        {"user": first, "session": int(sessions[at]), "time": log.time[at]}
        | {"action": log.actions[log.action[at]]}
        for first in firsts
        for at in range(first, first + _COMPARED_EVENTS)
    ]
    (folder / "part.jsonl").write_text("\n".join(map(json.dumps, rows)))
    part = read_log(folder / "part.jsonl")
    lines: list[bytes] = []
    for turn in range(_COMPARED_EVENTS):
        for first in firsts:
            lines += [_request("end_session", first)] * (first + turn in opens)
            whole, learning = _pair(log, first, first + turn, top_k=50)  # it holds every tie
            lines += [whole, _request("predict", first, threshold=_THRESHOLD), learning]

    for number, (spec, on_base) in enumerate(
        [*((each.name, False) for each in BUILT_IN), ("mixer", True)]
    ):
        # It was made from these users too, which does no harm: no figure of accuracy is taken.
        given = replace(load_base(base), fingerprints=None) if on_base else None
        (measured,) = evaluate(part, [spec], base=given, keep_traces=True).results
        arguments = ["-p", spec, "--store", folder / f"{number}.db", *["--base", base] * on_base]
        record = folder / f"{number}.jsonl"
        results, step = [], len(lines) // _STARTS + 1
        for start in range(0, len(lines), step):
            with _serving(*arguments, "--record", record) as server:
                results += server.results(lines[start : start + step])
        lists = [each for each in results if each is not None][::2]
        lists = [each for user in range(len(firsts)) for each in lists[user :: len(firsts)]]
        hits = [_hit(each, row["action"]) for each, row in zip(lists, rows, strict=True)]
        confidences = [each[0]["probability"] if each else 0 for each in lists]
        assert measured.trace is not None and measured.metrics.hit_rate is not None
        differing = np.count_nonzero(~np.isclose(confidences, measured.trace.confidence, atol=1e-6))
        name, gap = spec + " on a base" * on_base, abs(np.mean(hits) - measured.metrics.hit_rate)
        yield Figure(f"{name}: confidences unlike evaluate's", int(differing), "", at_most=0)
        yield Figure(
            f"{name}: hit rate's distance from it", float(100 * gap), "points", at_most=1e-4
        )
        with _serving(*arguments) as server:
            (stats,) = server.results([_request("stats", None)])
        gaps = []
        for source in part, read_log(record):
            (result,) = evaluate(source, [spec], base=given, threshold=_THRESHOLD).results
            rates = "hit_rate", "top_k_hit_rate", "applicability"
            gaps += [abs(stats[each] - getattr(result.metrics, each)) for each in rates]
        title = f"{name}: stats' distance from evaluate, on the log and on the record"
        yield Figure(title, 100 * max(gaps), "points", at_most=1e-4)


def _hit(predictions: list[dict[str, Any]], action: object) -> float:
    """Actions that are tied for the lead share the hit."""
    best = predictions[0]["probability"] if predictions else 0
    tied = [each["action"] for each in predictions if each["probability"] >= best * (1 - 1e-9)]
    return (action in tied) / max(len(tied), 1)


def _one_user(log: Log, first: int, arguments: list[object], folder: Path) -> Iterator[Figure]:
    """A client on the socket that waits for each answer."""
    path, walls, cpus = folder / "socket", [], []
    with _serving(*arguments, "--socket", path) as server, socket.socket(socket.AF_UNIX) as client:
        deadline = time.monotonic() + 60
        while client.connect_ex(str(path)) and time.monotonic() < deadline:
            time.sleep(0.01)
        answers = client.makefile("rb")
        for event in range(first, first + 21_000):
            lines, used, began = _pair(log, "ann", event), server.cpu_seconds, time.perf_counter()
            for line in lines:
                client.sendall(line)
                assert b'"result"' in answers.readline()
            walls.append(time.perf_counter() - began)
            cpus.append(server.cpu_seconds - used)
    for clock, times, most in ("", walls, 1.0), (", server's CPU", cpus, None):
        median, high = (1000 * np.percentile(times[1000:], [50, 99])).tolist()
        yield Figure(f"predict + learn, median{clock}", median, "ms")
        yield Figure(f"predict + learn, 99th percentile{clock}", high, "ms", at_most=most)

    began = time.perf_counter()
    with _serving(*arguments) as server:
        assert server.results([_request("predict", "ann")])[0]
        yield Figure("first answer, for that user", time.perf_counter() - began, "s", at_most=1)
        yield Figure("first answer, server's CPU", server.cpu_seconds, "s")


def _busy(log: Log, base: Path, folder: Path) -> Iterator[Figure]:
    """Each user is another stretch of the log, and they act in a random order."""
    coming, lines = [user * (len(log) // _BUSY_USERS) for user in range(_BUSY_USERS)], []
    for user in np.random.default_rng(0).integers(_BUSY_USERS, size=_BUSY_PAIRS).tolist():
        lines += _pair(log, user, coming[user])
        coming[user] += 1
    plain = ["--base", base, "--store", folder / "busy.db"]
    recorded = [
        "--base",
        base,
        "--store",
        folder / "recorded.db",
        "--record",
        folder / "busy.jsonl",
    ]
    walls, cpus = np.zeros(2), np.zeros(2)
    with _serving(*plain) as first, _serving(*recorded) as second:
        for server in first, second:
            server.results([_request("predict", "nobody")])
        for start in range(0, len(lines), _TURN_LINES):  # in turns, so that both meet the same load
            for number, server in enumerate([first, second]):
                used, began = server.cpu_seconds, time.perf_counter()
                server.results(lines[start : start + _TURN_LINES])
                walls[number] += time.perf_counter() - began
                cpus[number] += server.cpu_seconds - used
        used = first.cpu_seconds
        assert first.results([_request("stats", None)])[0]["asked"] == _BUSY_PAIRS
        counting = first.cpu_seconds - used
    name = f"over {_BUSY_USERS:,} users"
    yield Figure(name, float(_BUSY_PAIRS / walls[0]), "pairs/s", at_least=5000)
    yield Figure(f"{name}, by server's CPU", float(_BUSY_PAIRS / cpus[0]), "pairs/s")
    yield Figure(f"{name}, CPU with a record to without", float(cpus[1] / cpus[0]), "", at_most=1.2)
    yield Figure(f"stats {name}, server's CPU", counting, "s")


def _stored(log: Log, arguments: list[object]) -> Iterator[Figure]:
    """Each user does three things, and is asked about, so that their model is in use."""
    with _serving(*arguments) as server:
        for first in range(0, _STORED_USERS, 1000):
            events = range(3 * first, 3 * (first + 1000))
            server.results([line for event in events for line in _pair(log, event // 3, event)])
        name = f"{_STORED_USERS:,} stored users, peak memory"
        yield Figure(name, server.peak_megabytes, "MB", at_most=500)
        used = server.cpu_seconds
        assert server.results([_request("stats", None)])[0]["asked"] == 3 * _STORED_USERS
        yield Figure(
            f"stats over {_STORED_USERS:,} users, server's CPU", server.cpu_seconds - used, "s"
        )
        os.kill(server.pid, signal.SIGKILL)  # closing would first take a snapshot of everyone
