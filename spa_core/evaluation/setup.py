"""A set-up: the line-up and the way it is scored, in memory and as a TOML file."""

import os
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from spa_core.errors import InputError
from spa_core.evaluation.scoring import Scoring
from spa_core.files import atomic_write
from spa_core.logs.log import Log
from spa_core.predictors.algorithms.mixer import Mixer
from spa_core.predictors.base import Base
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.registry import create, expanded, names_code, parse_spec
from spa_core.text import parse_share, shell_command

VERSION = 4
"""The version of the file format. Before 3, every question was asked late. 4 added `offer`."""
_MOST_BYTES = 1 << 20


@dataclass(frozen=True)
class Entry:
    """A predictor in a line-up. Only its kind and parameters count, not what it has learned."""

    predictor: Predictor
    threshold: float | None = None
    """Its own threshold, which takes the place of the set-up's."""

    @classmethod
    def of(cls, given: "Entry | Predictor | str | type") -> "Entry":
        """From a predictor, class or spec. A spec may set a threshold: "fxl:k=3,threshold=0.4"."""
        if not isinstance(given, str):
            return given if isinstance(given, Entry) else cls(create(given))
        kind, settings = parse_spec(given, "threshold")
        if (value := settings.pop("threshold", None)) is None:
            return cls(kind(**settings))
        try:
            threshold = Scoring(threshold=parse_share(value)).threshold
        except InputError:
            message = f"{kind.name}: threshold must be from 0 to 1, not {value!r}."
            raise InputError(message) from None
        return cls(kind(**settings), threshold)

    def on_base(self, base: Base) -> "Entry":
        """The same, starting from this base if it is a Mixer."""
        is_mixer = isinstance(self.predictor, Mixer)
        return replace(self, predictor=self.predictor.on_base(base)) if is_mixer else self

    @property
    def spec(self) -> str:
        """The text that gives this entry to `-p`."""
        if self.threshold is None:
            return self.predictor.spec
        separator = "," if self.predictor.changed_params else ":"
        return f"{self.predictor.spec}{separator}threshold={self.threshold}"


def default_line_up(scoring: Scoring) -> tuple[str, ...]:
    """The names of the predictors that run if none is chosen."""
    usual = [*scoring.protocol_kind.line_up, *scoring.question_kind.baselines]
    return scoring.question_kind.only_line_up or tuple(dict.fromkeys(usual))


@dataclass(frozen=True)
class Setup:
    """A line-up of predictors, and how they are scored.

    >>> Setup.of(["fxl:k=3", "markov"], Scoring(warmup=0.2)).arguments()
    ['-p', 'fxl:k=3', '-p', 'markov', '--warmup', '0.2']
    """

    entries: tuple[Entry, ...]
    scoring: Scoring

    def __post_init__(self) -> None:
        suited = self.scoring.protocol_kind.suited
        entries = tuple(replace(each, predictor=suited(each.predictor)) for each in self.entries)
        object.__setattr__(self, "entries", entries)
        if self.scoring.target_accuracy:  # which takes the place of every threshold
            object.__setattr__(self, "entries", tuple(Entry(e.predictor) for e in self.entries))
            object.__setattr__(self, "scoring", replace(self.scoring, threshold=0.0))

    @classmethod
    def of(
        cls,
        predictors: Iterable[Entry | Predictor | str | type] | None = None,
        scoring: Scoring | None = None,
    ) -> "Setup":
        """From any mix of specs, classes and instances. With none, the default line-up.

        The spec "published" stands for the six predictors of Hartmann and Schreiber's paper.
        """
        scoring = scoring or Scoring()
        given = [predictors] if isinstance(predictors, str) else predictors
        entries: list[Entry] = []
        for each in given or default_line_up(scoring):
            entries += map(Entry.of, expanded(each) if isinstance(each, str) else [each])
        return cls(tuple(entries), scoring)

    def scoring_of(self, entry: Entry) -> Scoring:
        """The scoring for one entry: the set-up's, with the entry's own threshold if any."""
        if entry.threshold is None:
            return self.scoring
        return replace(self.scoring, threshold=entry.threshold)

    def with_thresholds(self, thresholds: Iterable[float | None]) -> "Setup":
        """The same with a threshold for each entry, in place of the target accuracy."""
        pairs = zip(self.entries, thresholds, strict=True)
        entries = tuple(Entry(entry.predictor, threshold or None) for entry, threshold in pairs)
        return Setup(entries, replace(self.scoring, threshold=0.0, target_accuracy=None))

    def reaching(self, thresholds: Sequence[float | None]) -> "Setup":
        """`with_thresholds`, without the entries that have None, unless all of them do."""
        setup = self.with_thresholds(thresholds)
        pairs = zip(setup.entries, thresholds, strict=True)
        kept = tuple(entry for entry, threshold in pairs if threshold is not None)
        return replace(setup, entries=kept or setup.entries)

    @property
    def base(self) -> Base | None:
        """The base that its Mixers start from, if any."""
        bases = (entry.predictor.base for entry in self.entries)
        return next((base for base in bases if isinstance(base, Base)), None)

    def on_base(self, base: Base) -> "Setup":
        """The same set-up, in which every Mixer's users start from this base.

        Other predictors start from nothing. The base takes the place of the folds of `new-users`.
        """
        scoring = self.scoring
        if not any(isinstance(entry.predictor, Mixer) for entry in self.entries):
            raise InputError("Only mixer can start from a base. Add it with -p mixer.")
        if scoring.protocol_kind.is_frozen:
            raise InputError(
                f"--protocol {scoring.protocol} trains its own frozen model, so it takes no --base."
            )
        if scoring.folds != Scoring.folds:
            raise InputError("--base is the training data, so there are no folds. Give only one.")
        if scoring.protocol_kind.makes_base:
            scoring = replace(scoring, protocol=Scoring.protocol)
        return Setup(tuple(entry.on_base(base) for entry in self.entries), scoring)

    def check_new(self, log: Log) -> None:
        """Raise `InputError` if a predictor's base was made from events of this log."""
        for base in dict.fromkeys(filter(None, (entry.predictor.base for entry in self.entries))):
            base.check_new(log)

    @property
    def labels(self) -> list[str]:
        """A name for each entry, no two alike."""
        return [str(label) for label in self._labels()]

    @property
    def labels_with_thresholds(self) -> list[str]:
        """`labels`, in which every entry that has its own threshold shows it."""
        return [
            str(label if entry.threshold is None else label._replace(threshold=entry.threshold))
            for entry, label in zip(self.entries, self._labels(), strict=True)
        ]

    def _labels(self) -> "list[Label]":
        return _distinct([(e.predictor, self.scoring_of(e).threshold) for e in self.entries])

    def arguments(self) -> list[str]:
        """The command-line options that reproduce it."""
        words = [word for entry in self.entries for word in ("-p", entry.spec)]
        usual = Scoring(protocol=self.scoring.protocol)
        for name, value in vars(self.scoring).items():
            if value != getattr(Scoring if name == "protocol" else usual, name):
                for each in value if isinstance(value, tuple) else [value]:
                    words += [f"--{name.replace('_', '-')}", str(each)]
        return words + _base_option(self)


def _base_option(setup: Setup) -> list[str]:
    return ["--base", str(setup.base.path or "BASE")] if setup.base else []


class Label(NamedTuple):
    """The parts of a name in a line-up, such as "FxL k=3 t=0.4 #2"."""

    name: str
    threshold: float | None = None
    """None if it is not shown."""
    number: int = 1
    """Counts the entries that are otherwise alike. It is shown from 2 on."""

    def __str__(self) -> str:
        threshold = "" if self.threshold is None else f" t={self.threshold:g}"
        return self.name + threshold + (f" #{self.number}" if self.number > 1 else "")


def distinct_labels(line_up: Sequence[tuple[Predictor, float]]) -> list[str]:
    """A name for each (predictor, threshold). Equal names get their threshold, or a number."""
    return [str(label) for label in _distinct(line_up)]


def _distinct(line_up: Sequence[tuple[Predictor, float]]) -> list[Label]:
    thresholds: dict[str, set[float]] = {}
    for predictor, threshold in line_up:
        thresholds.setdefault(predictor.label, set()).add(threshold)
    labels, seen = [], Counter[str]()
    for predictor, threshold in line_up:
        shown = threshold and len(thresholds[predictor.label]) > 1
        label = Label(predictor.label, threshold if shown else None)
        seen[str(label)] += 1
        labels.append(label._replace(number=seen[str(label)]))
    return labels


def source_file(name: str) -> str | None:
    """The file in a predictor's name such as "my_file.py:MyClass"."""
    files = (each for each in (name, name.rpartition(":")[0]) if each.lower().endswith(".py"))
    return next(files, None)


def save_setup(setup: Setup, path: str | Path) -> None:
    """Write a set-up as TOML. Every value is written, so a change of defaults cannot alter it.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     save_setup(Setup.of(["fxl:k=3"]), f"{folder}/race.toml")
    ...     load_setup(f"{folder}/race.toml").labels
    ['FxL k=3']
    """
    if setup.scoring.target_accuracy:
        raise InputError(
            "A saved set-up holds thresholds, and no target accuracy. "
            "Save the evaluation's `measured_setup`, which has those that the target gave."
        )
    folder = Path(path).absolute().parent
    predictors = [
        {"name": _seen_from(folder, entry.predictor.name), **entry.predictor.params}
        | ({} if entry.threshold is None else {"threshold": entry.threshold})
        for entry in setup.entries
    ]
    scoring = {name: value for name, value in asdict(setup.scoring).items() if value is not None}
    content = {"version": VERSION, "scoring": scoring, "predictor": predictors}
    with atomic_write(path) as file:
        file.write(b"# A spa-tui set-up: give it to a command as --config.\n")
        tomli_w.dump(content, file)


def config_options(setup: Setup, path: str | Path) -> str:
    """The command-line options that load this set-up once it is saved there."""
    words = ["--config", str(path)]
    if any(names_code(entry.predictor.name) for entry in setup.entries):
        words.append("--trust")
    return shell_command(words + _base_option(setup))


def load_setup(
    path: str | Path, predictors: Iterable[str] | None = None, *, trust: bool = False
) -> Setup:
    """Read a set-up from TOML. Any given `predictors` replace the file's.

    Only with `trust` may the file name Python code to run, such as "my_file.py:MyClass".
    `save_setup` has an example.
    """
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InputError("it is too large to be a set-up.")
        saved = tomllib.loads(content.decode("utf-8-sig"))
        _check_keys(saved, ["version", "scoring", "predictor"])
        if not saved:
            raise InputError("it is empty. `spa-tui tune LOG --save FILE` writes a set-up.")
        if (version := str(saved.get("version", VERSION))) not in ("1", "2", "3", str(VERSION)):
            raise InputError(f"it has version {version}, which needs a newer spa-tui.")
        scoring, tables = _scoring(saved.get("scoring", {})), saved.get("predictor", [])
        if version in ("1", "2"):
            scoring = replace(scoring, ask=scoring.ask or "late")
        if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
            raise InputError("write each predictor under a [[predictor]] line, with a name.")
        entries: list[Entry] = []
        for table in [] if predictors else tables:
            entries += _entries(table, Path(path).parent, trust)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a set-up in UTF-8 TOML: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Setup.of(predictors or entries, scoring)


def _scoring(table: Any) -> Scoring:
    if not isinstance(table, dict):
        raise InputError("write the scoring options under a [scoring] line.")
    values = {name.replace("-", "_"): value for name, value in table.items()}
    known = [each.name for each in fields(Scoring) if each.name != "target_accuracy"]
    _check_keys(values, [*known, "typing"])
    for name, value in values.items():
        if name == "ask" or isinstance(getattr(Scoring, name), str):
            values[name] = str(value).lower()
        elif type(value) not in (int, float) and name not in ("folds", "typing", "offer"):
            raise InputError(f"{name} must be a number without quotes, not {value!r}.")
    return Scoring(**values)


def _entries(table: dict[str, Any], folder: Path, trust: bool) -> list[Entry]:
    name, threshold = table.pop("name", None), table.pop("threshold", None)
    if not isinstance(name, str):
        raise InputError('each [[predictor]] needs a name, as in name = "fxl".')
    if file := source_file(name):
        place = folder / os.path.expanduser(file)  # noqa: PTH111 - never raises
        name = str(place.resolve() if ".." in place.parts else place) + name[len(file) :]
    if not trust and names_code(name):
        raise InputError(
            f"it would run the Python code in {name!r}. "
            "If you trust that code, add --trust (in Python, trust=True)."
        )
    if threshold is not None:
        threshold = _scoring({"threshold": threshold}).threshold
    entries = []
    for predictor in map(create, expanded(name)):
        _check_keys(table, [*predictor.params, "name", "threshold"])
        entries.append(Entry(predictor.with_params(**table), threshold))
    return entries


def _seen_from(folder: Path, name: str) -> str:
    """A plug-in's file is named relative to the set-up, so that the two can move together."""
    if file := source_file(name):
        place = Path(os.path.expanduser(file)).resolve()  # noqa: PTH111 - never raises
        with suppress(ValueError):  # on another drive
            place = Path(os.path.relpath(place, folder.resolve()))
        return place.as_posix() + name[len(file) :]
    return name


def _check_keys(table: dict[str, Any], known: list[str]) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"unknown setting {key!r}. Choose from: {', '.join(known)}.")
