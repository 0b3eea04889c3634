"""Spreading work over the cores. Threads are enough, because kernels release the GIL."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from spa_core.errors import Cancelled
from spa_core.progress import Progress, silent

Outcome = TypeVar("Outcome")


def cores() -> int:
    """How many this process may use."""
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


def in_threads(
    jobs: Sequence[Callable[[Progress], Outcome]],
    progress: Progress = silent,
    doing: str | None = None,
    sizes: Sequence[float] | None = None,
) -> list[Outcome]:
    """Each job's outcome, in order. `progress` hears of them as one, in the calling thread.

    If a job or `progress` raises, the others stop when they next report their own progress.
    """
    sizes = sizes or [1.0] * len(jobs)
    shares = [0.0] * len(jobs)
    latest = "Working"
    stopping = threading.Event()

    def run(number: int) -> Outcome:
        def report(what: str, share: float | None) -> None:
            nonlocal latest
            if stopping.is_set():
                raise Cancelled
            latest, shares[number] = what, share or 0.0

        outcome = jobs[number](report)
        shares[number] = 1.0
        return outcome

    pool = ThreadPoolExecutor(cores(), thread_name_prefix="spa-work")
    try:
        futures = [pool.submit(run, number) for number in range(len(jobs))]
        while True:
            finished, unfinished = wait(futures, timeout=0.05, return_when=FIRST_EXCEPTION)
            for future in finished:
                future.result()
            done = sum(share * size for share, size in zip(shares, sizes, strict=True))
            if doing or unfinished:
                progress(doing or latest, done / (sum(sizes) or 1))
            if not unfinished:
                return [future.result() for future in futures]
    finally:
        stopping.set()
        pool.shutdown(wait=False, cancel_futures=True)
