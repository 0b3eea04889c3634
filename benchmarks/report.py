"""What every benchmark yields, how that is judged, and how times are taken."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Figure:
    """One measurement. `at_least` and `at_most` are its aim, and floors.toml has its floor."""

    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Bounds:
    """A floor or an aim."""

    at_least: float | None = None
    at_most: float | None = None

    def __contains__(self, value: float) -> bool:
        high_enough = self.at_least is None or value >= self.at_least
        low_enough = self.at_most is None or value <= self.at_most
        return high_enough and low_enough

    def __str__(self) -> str:
        limits = {"≥": self.at_least, "≤": self.at_most}
        return " ".join(f"{sign} {at:g}" for sign, at in limits.items() if at is not None)


def judge(figures: Iterable[Figure], floors: Mapping[str, Bounds]) -> int:
    """Print each figure beside its floor and its aim. Returns how many floors failed.

    A figure takes the first of `floors` whose pattern matches its name, or else its aim is its
    floor too. A floor that no figure takes fails, so that renaming a row cannot drop its floor.
    """
    failures, unused = 0, set(floors)
    print(f"  {'':<87} {'Floor':<16} Aim")
    for figure in figures:
        floor = aim = Bounds(figure.at_least, figure.at_most)
        for pattern in floors:
            if fnmatchcase(figure.name, pattern):
                floor = floors[pattern]
                unused.discard(pattern)
                break
        verdict = "" if figure.value in aim else "aim missed"
        if figure.value not in floor:
            verdict = "FAILED"
            failures += 1
        value = f"{figure.value:,.0f}" if abs(figure.value) >= 1000 else f"{figure.value:.4g}"
        row = f"{figure.name:<66} {value:>10} {figure.unit:<9} {floor!s:<16} {aim!s:<16} {verdict}"
        print(f"  {row.rstrip()}", flush=True)
    for pattern in sorted(unused):
        print(f"  {pattern}: FAILED, as it has a floor and was not measured")
    return failures + len(unused)


def best_seconds(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The shortest of a few runs: noise only ever adds time."""
    times = []
    for _ in range(repeats):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)
