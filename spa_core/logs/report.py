"""What happened while a log was read, gathered to be told once at the end."""

from collections import Counter

from spa_core.text import counted


class Report:
    def __init__(self) -> None:
        self.columns: dict[str, str] = {}
        """The name of the column used in each role."""
        self.skipped = 0
        self._remarks: dict[str, str] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first_places: dict[tuple[str, str], str] = {}

    def remark(self, note: str, topic: str | None = None) -> None:
        """Say something once. A later note on the same `topic` replaces it; "" withdraws it."""
        self._remarks[topic or note] = note

    def tally(self, template: str, noun: str, place: str, count: int = 1) -> None:
        """Count things of one kind; `template` has {} where "3 rows" goes."""
        self._counts[template, noun] += count
        self._first_places.setdefault((template, noun), place)

    def skip(self, reason: str, place: str, count: int = 1) -> None:
        """Count rows that were left out; `reason` completes "Skipped 3 rows ..."."""
        self.skipped += count
        self.tally(f"Skipped {{}} {reason}", "row", place, count)

    def notes(self) -> tuple[str, ...]:
        tallies = [
            f"{template.replace('{}', counted(count, noun), 1)} "
            f"({'first at ' if count > 1 else ''}{self._first_places[template, noun]})."
            for (template, noun), count in self._counts.items()
        ]
        return (*tallies, *dict.fromkeys(filter(None, self._remarks.values())))
