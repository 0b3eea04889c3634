"""Reading logs: whether other programs' files read as they should, how fast, in what memory."""

import csv
import gzip
import json
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree.ElementTree import iterparse

import numpy as np

from benchmarks.report import Figure, best_seconds
from spa_core.logs import Follower, Log, read_log

_IN_A_FRESH_PROCESS = """
import json, re, sys, time
from pathlib import Path
from spa_core.logs import read_log

def megabytes(key):
    return int(re.search(key + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1000

before, began = megabytes("VmRSS"), time.process_time()
log = read_log(sys.argv[1], **json.loads(sys.argv[2]))
seconds = time.process_time() - began
print(json.dumps([seconds, before, megabytes("VmHWM"), megabytes("VmRSS")]))
"""


def measure(data: Path) -> Iterator[Figure]:
    yield Figure("files in formats/ that do not read as stated", _misread(data), "files", at_most=0)
    studio, loans = data / "logs/visual-studio.csv.gz", data / "formats/bpi2012.xes.gz"
    yield Figure(
        "visual-studio / a bare csv.reader pass", _ratio(studio, _bare_csv), "×", at_most=2
    )
    yield Figure("bpi2012.xes.gz / a bare iterparse", _ratio(loans, _bare_xml), "×", at_most=1.5)

    ticks = [time.thread_time()]
    read_log(studio, progress=lambda doing, share: ticks.append(time.thread_time()))
    longest = max(b - a for a, b in pairwise([*ticks, time.thread_time()]))
    yield Figure(
        "visual-studio: longest wait to report or cancel", longest * 1e3, "ms", at_most=100
    )

    with TemporaryDirectory() as scratch:
        yield from _following(studio, Path(scratch) / "growing.csv")
        if sys.platform == "linux":
            yield from _scaling(studio, loans, Path(scratch))
            yield from _parquet(Path(scratch))
            yield from _sampling(Path(scratch))


def _ratio(path: Path, bare: Callable[[Path], None]) -> float:
    ours = best_seconds(lambda: read_log(path), clock=time.process_time)
    return ours / best_seconds(lambda: bare(path), clock=time.process_time)


def _bare_csv(path: Path) -> None:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        deque(csv.reader(file), maxlen=0)


def _bare_xml(path: Path) -> None:
    with gzip.open(path) as file:
        for _, element in iterparse(file):
            element.clear()


def _misread(data: Path) -> int:
    formats = data / "formats"
    right = [
        _same(read_log(formats / f"{name}.xes.gz"), read_log(data / f"logs/{name}.csv.gz"))
        for name in ("sepsis", "bpi2012")
    ]
    stated = {"sepsis-export.csv.gz": (1050, 15214, 16), "canadarm-spmf.txt": (172, 9734, 61)}
    for name, counts in stated.items():
        log = read_log(formats / name)
        right.append((len(log.sessions), len(log), len(log.actions)) == counts)
    for name, actions in json.loads((formats / "shell/expected.json").read_bytes()).items():
        log = read_log(formats / "shell" / name, words="all")
        right.append(log.commands and [log.actions[code] for code in log.action] == actions)
    return right.count(False)


def _same(a: Log, b: Log) -> bool:
    arrays = ("action", "session_bounds", "time")
    names = (a.actions, a.sessions) == (b.actions, b.sessions)
    return names and all(np.array_equal(getattr(a, each), getattr(b, each)) for each in arrays)


def _following(studio: Path, path: Path) -> Iterator[Figure]:
    def poll_seconds(rows: int) -> float:
        with gzip.open(studio) as lines, path.open("wb", buffering=0) as file:
            file.write(b"".join(islice(lines, rows)))
            follower = Follower(path)
            seconds = best_seconds(lambda: (file.write(next(lines)), follower.poll()), 200)
        follower.close()
        return seconds

    short, long = poll_seconds(1000), poll_seconds(1_000_000)
    yield Figure("following: one new row, after a million", long * 1e3, "ms")
    yield Figure("following: the same / after a thousand", long / short, "×", at_most=2)


def _scaling(studio: Path, loans: Path, scratch: Path) -> Iterator[Figure]:
    _, _, peak, resident = _in_a_fresh_process(studio)
    yield Figure("visual-studio: peak memory of the process", peak, "MB", at_most=150)
    yield Figure("visual-studio: memory of the process afterwards", resident, "MB", at_most=80)

    header, _, rows = gzip.decompress(studio.read_bytes()).partition(b"\n")
    opening, mark, traces = gzip.decompress(loans.read_bytes()).partition(b"<trace>")
    traces = mark + traces.rpartition(b"</log>")[0]
    # For each kind of log: its start, its nth tenth, and its end.
    kinds: dict[str, tuple[bytes, Callable[[int], bytes], bytes]] = {
        "visual-studio": (header + b"\n", lambda n: rows.replace(b"dev", b"dev%d-" % n), b""),
        "bpi2012.xes": (opening, lambda n: traces, b"</log>"),
        "100,000 distinct actions": (
            b"",
            lambda n: b"".join(b"open %d-%d\n" % (n, i) for i in range(100_000)),
            b"",
        ),
        "1,000 interleaved users": (
            b"user,time,action\n",
            lambda n: b"".join(
                b"u%d-%d,%d,a%d\n" % (n, i % 1000, 17 * 10**8 - i, i % 97) for i in range(200_000)
            ),
            b"",
        ),
    }
    for name, (start, tenth, end) in kinds.items():
        costs = []
        for copies in (1, 10):
            with (scratch / "log").open("wb") as file:
                file.write(start)
                file.writelines(map(tenth, range(copies)))
                file.write(end)
            seconds, before, peak, _ = _in_a_fresh_process(scratch / "log")
            costs.append(np.array([seconds, peak - before]))
        for what, growth in zip(("time", "memory"), costs[1] / costs[0], strict=True):
            yield Figure(f"{name}: {what} at ten times the size", growth, "×", at_most=14)


def _export(rows: int) -> Iterator[Any]:
    """A synthetic warehouse export in time order, as Arrow tables of a million rows or fewer.

    A session has 20 events and a user 200, on average, and 100 sessions are open at once.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    def named(prefix: str, numbers: Any) -> Any:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    random = np.random.default_rng(0)
    for start in range(0, rows, 10**6):
        row = np.arange(start, min(start + 10**6, rows))
        session = row // 20 + random.integers(100, size=len(row))
        yield pa.table(
            {
                "user": named("user-", session * 7919 % (rows // 200)),
                "session": named("session-", session),
                "time": pa.array(17 * 10**11 + row * 37, pa.timestamp("ms")),
                "action": named("action-", random.zipf(1.5, len(row)) % 500),
            }
        )


def _write_export(rows: int, parquet: Path, text: Path) -> None:
    """The same rows as Parquet and as unquoted CSV, which is compressed if its name says so."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    schema = next(_export(200)).schema
    unquoted = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with pyarrow.parquet.ParquetWriter(parquet, schema) as writer, pa.output_stream(text) as file:
        file.write(f"{','.join(schema.names)}\n".encode())
        for table in _export(rows):
            writer.write_table(table)
            pyarrow.csv.write_csv(table, file, unquoted)


def _parquet(scratch: Path, rows: int = 10_000_000) -> Iterator[Figure]:
    paths = scratch / "export.parquet", scratch / "export.csv"
    _write_export(rows, *paths)
    rounds = [[_in_a_fresh_process(path)[0] for path in paths] for _ in range(3)]
    parquet, text = map(min, zip(*rounds, strict=True))
    yield Figure(f"{rows:,} rows of Parquet", parquet, "s")
    yield Figure(f"{rows:,} rows: CSV / Parquet", text / parquet, "×", at_least=3)
    for path in paths:
        path.unlink()


def _sampling(scratch: Path, rows: int = 50_000_000) -> Iterator[Figure]:
    paths = scratch / "export.parquet", scratch / "export.csv.zst"
    _write_export(rows, *paths)
    for path in paths:
        seconds, _, peak, _ = _in_a_fresh_process(path, sample_users=0.01)
        what = f"1% of the users in {rows:,} rows, {path.name}"
        yield Figure(f"{what}: peak memory", peak, "MB", at_most=500)
        yield Figure(f"{what}: time", seconds, "s")
        path.unlink()


def _in_a_fresh_process(path: Path, **options: float) -> list[float]:
    """CPU seconds, then the megabytes before, at the peak and after."""
    command = [sys.executable, "-c", _IN_A_FRESH_PROCESS, str(path), json.dumps(options)]
    return list(json.loads(subprocess.check_output(command)))
