"""From batches of raw events to a `Log`: cleaning and numbering them, then ordering them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spa_core.errors import InputError
from spa_core.logs import limits
from spa_core.logs.actions import cut, matcher, tidy
from spa_core.logs.batch import Batch, Labels
from spa_core.logs.direction import oldest_first
from spa_core.logs.event import text_id
from spa_core.logs.log import Column, Log, changes, filled, playing_order
from spa_core.logs.masking import MASKED_NOTE, mask_lines
from spa_core.logs.options import ALL_COLUMNS, ReadOptions, several
from spa_core.logs.sessions import SessionSplitter, last_known
from spa_core.logs.source import ReadNotes, Source
from spa_core.logs.tables.roles import LIST_COLUMN, TableBatch
from spa_core.logs.tables.rows import listed
from spa_core.logs.times import TimeReader, Times
from spa_core.logs.users import NOBODY, with_blanks_filled
from spa_core.progress import Progress, silent
from spa_core.text import counted
from spa_core.vocabulary import Vocabulary


class Encoded(NamedTuple):
    """A batch of events as numbers, in file order."""

    columns: dict[str, NDArray[Any]]
    """A column that is the same throughout is a view that takes no memory."""
    day_first_shift: NDArray[np.float64] | None
    in_order: bool


class Encoder:
    """Cleans and numbers the events of one log, which may come from several files."""

    def __init__(self, options: ReadOptions, *, commands: bool) -> None:
        self.options = options
        self.commands = commands
        self.words = None if options.words == "all" else options.words or (1 if commands else None)
        self._named = [name for name in options.context_columns if name != ALL_COLUMNS]
        self.context = {name: f"context:{name}" for name in self._named}
        """The key of each context column among the others."""
        keys = ["action", "user", "session", "state", "fold", "device", *self.context.values()]
        self.vocabularies = {key: Vocabulary[str]() for key in keys}
        self.anything_cut = False
        self.ignored = 0
        self.time_is_step = False
        self.lookalikes: Mapping[str, tuple[str, ...]] = {}
        self._rows = 0
        self._transitions: dict[str, str] = {}
        """The first spelling of each lifecycle step: COMPLETE and complete are one."""
        self._ignores = matcher(several(options.ignore)) if options.ignore else None

    def encode(self, batch: Batch, source: Source, clock: TimeReader) -> Encoded:
        """Tidy, cut, mask and filter a batch, and number what is left."""
        self._rows += len(batch.action)
        source.events += len(batch.action)
        # The share read is of one file, so only that file's events are projected from it.
        limits.check_events(source.name, source.events, source.share())
        limits.check_events(source.name, self._rows)
        if missing := [name for name in self._named if name not in batch.context]:
            raise source.error(
                f"--context-column: no column is named {missing[0]!r}. "
                "Only tables and XES files have columns."
            )
        for name in batch.context if ALL_COLUMNS in self.options.context_columns else ():
            key = self.context.setdefault(name, f"context:{name}")
            self.vocabularies.setdefault(key, Vocabulary([""]))
        texts = self._with_transitions(batch)
        rows, distinct = Column.of(texts)
        if max(map(len, distinct), default=0) > limits.ACTION_CHARACTERS:
            line = batch.lines[texts.index(max(distinct, key=len))]
            limit = f"{limits.ACTION_CHARACTERS:,} characters"
            raise source.error(f"an action is longer than the limit of {limit}.", line)

        names = uncut = list(map(tidy, distinct))
        text: NDArray[np.int32] = np.broadcast_to(np.int32(0), len(rows))
        if self.words is not None:
            names = [cut(each, self.words, self.commands) for each in uncut]
            self.anything_cut |= names != uncut
            text = np.fromiter(map(text_id, uncut), np.int32, len(uncut))[rows]

        # A command's bare name is never a secret.
        unmasked = names
        may_hold_secrets = self.words != 1 if self.commands else batch.free_text
        if may_hold_secrets:
            names = self._masked("action", names, source, commands=self.commands)

        kept = np.fromiter(map(bool, names), bool, len(names))[rows]
        if not kept.all():
            blank = np.flatnonzero(~kept)
            source.report.skip("with no action", source.place(batch.lines[blank[0]]), len(blank))
        if self._ignores:
            unwanted = list(map(self._ignores, names))
            bare = [each.rpartition("+")[0] for each in uncut] if batch.transition else names
            for other in (uncut, unmasked, bare):
                if other != names:
                    unwanted = [a or self._ignores(b) for a, b in zip(unwanted, other, strict=True)]
            ignored = np.array(unwanted, bool)[rows] & kept
            self.ignored += int(ignored.sum())
            kept &= ~ignored

        seconds, shift = self._times(batch, clock)
        state = "" if self.options.no_state else batch.state
        labels = {"user": batch.user, "session": batch.session, "state": state}
        labels["fold"] = labels["device"] = ""
        if isinstance(batch, TableBatch):
            labels["fold"], labels["device"] = batch.fold, batch.device
            self.lookalikes, self.time_is_step = batch.lookalikes, batch.time_is_step
        labels |= {key: batch.context.get(name, "") for name, key in self.context.items()}
        rank = batch.session_rank
        columns: dict[str, NDArray[Any]] = {
            "action": self.vocabularies["action"].encode(names)[rows],
            "text": text,
            "time": seconds,
            "rank": np.broadcast_to(np.nan, len(rows)) if rank is None else rank,
            **{key: self._labels(key, batch, each, source) for key, each in labels.items()},
        }
        if not kept.all():
            _take(columns, kept)
            shift = None if shift is None else shift[kept]
        return Encoded(columns, shift, batch.in_order)

    @property
    def has_one_transition(self) -> bool:
        """Whether all the events so far have the same lifecycle step."""
        return len(self._transitions) == 1

    def final_name(self, action: str) -> str:
        """An action without its transition, if the log has turned out to have only that one."""
        if not self.has_one_transition:
            return action
        return action.removesuffix(f"+{next(iter(self._transitions.values()))}")

    def _masked(self, key: str, names: list[str], source: Source, commands: bool) -> list[str]:
        if self.options.keep_secrets:
            return names
        # A name that has its number holds no secret, and most of a long log's names have.
        new = list(compress(names, (self.vocabularies[key].look_up(names) < 0).tolist()))
        if not new or (masked := mask_lines(new, commands=commands)) == new:
            return names
        source.report.remark(MASKED_NOTE)
        return list(map(dict(zip(new, masked, strict=True)).get, names, names))

    def _labels(self, key: str, batch: Batch, labels: Labels, source: Source) -> NDArray[np.int32]:
        rows, distinct = (None, [labels]) if isinstance(labels, str) else Column.of(labels)
        names = list(map(tidy, distinct))
        if isinstance(batch, TableBatch) and (key == "state" or key.startswith("context:")):
            names = self._masked(key, names, source, commands=False)
        codes = self.vocabularies[key].encode(names)
        return np.broadcast_to(codes, len(batch.action)) if len(codes) == 1 else codes[rows]

    def _with_transitions(self, batch: Batch) -> Sequence[str]:
        if not batch.transition:
            return batch.action
        steps = {step: tidy(step) for step in dict.fromkeys(batch.transition)}
        for step, name in steps.items():
            steps[step] = name and self._transitions.setdefault(name.casefold(), name)
        pairs = zip(map(str.strip, batch.action), map(steps.get, batch.transition), strict=True)
        return [f"{name}+{step}" if name and step else name for name, step in pairs]

    def _times(self, batch: Batch, clock: TimeReader) -> Times:
        if batch.time is None:
            return Times(np.broadcast_to(np.nan, len(batch.action)))
        if isinstance(batch.time, np.ndarray):
            return Times(batch.time)
        return clock.read(batch.time, batch.lines)


class _GrowingArray:
    """An array that is appended to in place. It takes no memory while all its values are equal."""

    def __init__(self) -> None:
        self._first: NDArray[Any] = np.zeros(0)
        self._bytes = bytearray()
        self._count = 0

    def extend(self, part: NDArray[Any]) -> None:
        if not self._count:
            self._first = part[:1].copy()
        constant = part.strides == (0,) and part[:1].tobytes() == self._first.tobytes()
        if len(part) and (self._bytes or not constant):
            self._bytes = self._bytes or bytearray(self._first.tobytes()) * self._count
            self._bytes += part.tobytes()
        self._count += len(part)

    def values(self) -> NDArray[Any]:
        if self._bytes:
            return np.frombuffer(self._bytes, self._first.dtype)
        return np.broadcast_to(self._first[0], self._count)


class LogBuilder:
    """Takes the events of one or more files, then builds the log, once."""

    def __init__(self, encoder: Encoder, report: ReadNotes) -> None:
        self._encoder = encoder
        self._report = report
        self._columns: defaultdict[str, _GrowingArray] = defaultdict(_GrowingArray)
        self._count = 0
        self._file_starts = [0]
        self._in_order = True
        self._users_filled = False
        """If so, the users' numbers are no longer in order of first appearance."""
        self._doubtful: list[tuple[int, NDArray[np.float64]]] = []
        self.is_partial = False
        """Whether `start_only` stopped the reading."""

    def __len__(self) -> int:
        return self._count

    def add(self, encoded: Encoded) -> None:
        """Append events that are numbered already."""
        self._in_order &= encoded.in_order
        for name, column in encoded.columns.items():
            if self._count and name not in self._columns:  # a context column that came late
                self._columns[name].extend(np.broadcast_to(np.int32(0), self._count))
            self._columns[name].extend(column)
        count = len(encoded.columns["action"])
        if encoded.day_first_shift is not None and count:
            self._doubtful.append((self._count, encoded.day_first_shift))
        self._count += count

    def add_file(self, batches: Iterable[Batch], source: Source, clock: TimeReader) -> None:
        """Append all the events of one file."""
        enough = self._encoder.options.start_only
        for batch in (each for each in batches if each.action):
            if enough is not None and len(self) >= enough:
                self.is_partial = True
                break
            self.add(self._encoder.encode(batch, source, clock))
        self._file_starts.append(len(self))

    def correct_dates(self, clock: TimeReader) -> None:
        """Correct the dates that were read before it was known whether the day comes first."""
        if clock.day_comes_first(certain=not self.is_partial):
            for start, shift in self._doubtful:
                self._columns["time"].values()[start : start + len(shift)] += shift
        self._doubtful.clear()

    def build(
        self,
        name: str,
        format: str,
        progress: Progress = silent,
        follower: SessionSplitter | None = None,
        path: Path | None = None,
    ) -> Log:
        """Sort the events and split them into sessions. A `follower` can then go on splitting."""
        encoder, options = self._encoder, self._encoder.options
        if not len(self):
            sentences = [f"{name} holds no events.", *self._report.sentences()]
            if encoder.ignored:
                sentences.append("--ignore matches them all.")
            raise InputError(" ".join(sentences))
        columns = {key: self._columns.pop(key).values() for key in list(self._columns)}
        if encoder.time_is_step:
            self._rank_by_steps(columns)
        if options.session_gap and np.isnan(columns["time"]).all():
            raise InputError(f"{name} has no times, which --session-gap needs. Leave it out.")
        progress("Ordering events", None)
        self._note_blank_sessions(columns)
        self._fill_users(columns)
        self._sort(columns)
        progress("Ordering events", None)
        columns["action"], actions = self._column(columns, "action")
        if encoder.has_one_transition:
            merged, actions = Column.of(list(map(encoder.final_name, actions)))
            columns["action"] = merged[columns["action"]]
        sessions = self._split(columns, actions, follower)
        if format == "text" and len(actions) == len(self) and _are_records(actions):
            self._report.remark(
                "No line recurs, so the file is probably not one action per line. "
                "If each line has several fields, save it as CSV or JSON Lines."
            )
        if options.ignore:
            self._report.remark(f"--ignore left out {counted(encoder.ignored, 'event')}.")

        total = len(columns["action"])
        user_starts = np.flatnonzero(changes(columns["user"]))
        state, states = self._column(columns, "state")
        progress("Ordering events", None)
        users = encoder.vocabularies["user"].names
        roles, has_times = dict(self._report.columns), not np.isnan(columns["time"]).all()
        if "time" in roles and not has_times and not encoder.time_is_step:
            empty = listed([roles.pop("time")])
            if options.time_column or "time" in encoder.lookalikes:
                self._report.remark(f"The column {empty} holds no times, and was not used.")
        return Log(
            name=name,
            format=format,
            action=np.ascontiguousarray(columns["action"]),
            actions=actions,
            users=[users[code] for code in columns["user"][user_starts].tolist()],
            user_bounds=np.append(user_starts, total),
            sessions=sessions,
            session_bounds=np.append(np.flatnonzero(columns["opens"]), total),
            state=state if any(states) else None,
            states=states if any(states) else (),
            time=np.ascontiguousarray(columns["time"]) if has_times else None,
            text=np.ascontiguousarray(columns["text"]) if encoder.anything_cut else None,
            words=encoder.words,
            notes=self._report.sentences(),
            commands=encoder.commands,
            columns=tuple(roles.items()),
            skipped=self._report.skipped,
            context={each: self._column(columns, key) for each, key in encoder.context.items()},
            row=columns.get("row"),
            in_file_order=self._in_order,
            fold=self._column(columns, "fold") if "fold" in roles else None,
            path=path,
            tables=self._report.tables,
            is_partial=self.is_partial,
            empty_roles=tuple(r for r in ("user", "session", "time") if roles and r not in roles),
            lookalikes=encoder.lookalikes,
        )

    def _rank_by_steps(self, columns: dict[str, NDArray[Any]]) -> None:
        """Use a time column of step numbers only to order the events within each session."""
        step = filled(columns["time"])
        step = step - step.min()
        columns["rank"] = columns["session"] * (step.max() + 1) + step
        columns["time"] = np.broadcast_to(np.nan, len(step))
        self._in_order = True
        self._report.remark("The time column only orders each session; sessions play whole.")

    def _note_blank_sessions(self, columns: dict[str, NDArray[Any]]) -> None:
        names, sessions = self._report.columns, self._encoder.vocabularies["session"]
        blank = np.count_nonzero(columns["session"] == sessions.get("")) if "" in sessions else 0
        if blank and names.get("session", LIST_COLUMN) != LIST_COLUMN:
            self._report.remark(
                f"The session is blank in {blank:,} of {counted(len(self), 'event')}. They were "
                "kept, as one more session of their user. If they belong to the others, fill the "
                "cells in, or give --session-column none."
            )

    def _fill_users(self, columns: dict[str, NDArray[Any]]) -> None:
        sampled = (self._encoder.options.sample_users or 1) < 1
        user = with_blanks_filled(columns, self._encoder.vocabularies, sampled)
        del columns["device"]
        if user is None:
            return
        self._users_filled = True
        owned, blank = user != NOBODY, self._encoder.vocabularies["user"].get("")
        given = owned & (user != columns["user"]) & (user != blank)
        if count := int(given.sum()):
            self._report.remark(
                f"The user is blank in {counted(count, 'event')}, so it is taken from the session, "
                "or else the device, or else the only user."
            )
        if count := int((~owned).sum()):
            self._report.skipped += count
            self._report.remark(
                f"Skipped {counted(count, 'event')} with no user, session or device. "
                "--user-column none keeps them, and takes everyone for one user."
            )
            _take(columns, owned)
            self._file_starts = np.flatnonzero(owned).searchsorted(self._file_starts).tolist()
        columns["user"] = user[owned]

    def _sort(self, columns: dict[str, NDArray[Any]]) -> None:
        rank = columns.pop("rank")
        user = self._column(columns, "user").codes if self._users_filled else columns["user"]
        if not self._in_order:
            turned = oldest_first(user, columns["session"], columns["time"], self._file_starts)
            if turned is not None:
                self._report.remark("The newest events come first, so the rows were turned round.")
                _take(columns, turned)
                user = user[turned]
        key = rank if self._in_order else columns["time"]
        order = playing_order(user, columns["session"], None if np.isnan(key).all() else key)
        if order is not None:
            _take(columns, order)
            columns["row"] = order.astype(np.int32)

    def _split(
        self,
        columns: dict[str, NDArray[Any]],
        actions: Sequence[str],
        follower: SessionSplitter | None,
    ) -> list[str]:
        """Add the column "opens", drop collapsed repeats, and give the sessions' names."""
        options, labels = self._encoder.options, self._encoder.vocabularies["session"].names
        splitter = follower or SessionSplitter(options)
        user, session, action, time = (columns[k] for k in ("user", "session", "action", "time"))
        first = changes(user) | changes(session)
        columns["opens"], kept = splitter.split(first, action, time)
        starts = np.flatnonzero(columns["opens"])
        named = map(labels.__getitem__, session[starts].tolist())
        keys = list(zip(user[starts].tolist(), named, strict=True))
        names = splitter.names(keys)
        if follower:
            ends = np.append(starts[1:], len(first)) - 1
            last_actions = map(actions.__getitem__, action[ends].tolist())
            last_times = last_known(time, first)[ends].tolist()
            follower.resume(zip(keys, names, last_actions, last_times, strict=True))
        if options.collapse_repeats:
            self._report.remark(f"Collapsed {counted(int((~kept).sum()), 'repeated event')}.")
            _take(columns, kept)
        return names

    def _column(self, columns: dict[str, NDArray[Any]], key: str) -> Column:
        return _renumbered(columns[key], self._encoder.vocabularies[key].names)


def build_log(
    source: Source,
    batches: Iterable[Batch],
    format: str,
    options: ReadOptions,
    commands: bool = False,
    progress: Progress = silent,
) -> Log:
    """The log of one file's events. `commands` says that they are shell commands."""
    builder = LogBuilder(Encoder(options, commands=commands), source.report)
    clock = TimeReader(source, options.date_order)
    builder.add_file(batches, source, clock)
    builder.correct_dates(clock)
    name = source.path.name if source.path else source.name
    return builder.build(name, format, progress, path=source.path)


def log_from_columns(
    action: Sequence[str],
    *,
    user: Labels = "",
    session: Labels = "",
    state: Labels = "",
    time: ArrayLike | None = None,
    context: Mapping[str, Labels] | None = None,
    name: str = "log",
    format: str = "memory",
    options: ReadOptions | None = None,
) -> Log:
    """The log that a table with these columns would give. Times are seconds since the epoch."""
    seconds, context = None if time is None else np.array(time, np.float64), context or {}
    columns = (user, session, state, seconds, *context.values())
    if any(len(each) != len(action) for each in columns if not isinstance(each, str | None)):
        raise InputError("Every column needs one value for each action.")
    options = options or ReadOptions()
    options = replace(options, context_columns=options.context_columns or tuple(context))
    lines = range(1, len(action) + 1)
    batch = Batch(list(action), lines, user, session, state, seconds, context=context)
    return build_log(Source(name), [batch], format, options)


def log_from_sessions(sessions: Sequence[Sequence[str]], name: str = "log") -> Log:
    """One user's log, from the actions of each session.

    >>> log = log_from_sessions([["open", "edit", "save"], ["open", "save"]])
    >>> len(log), len(log.sessions)
    (5, 2)
    """
    labels = [[str(number)] * len(each) for number, each in enumerate(filter(len, sessions), 1)]
    return log_from_columns(list(chain(*sessions)), session=list(chain(*labels)), name=name)


def _are_records(lines: Sequence[str]) -> bool:
    """Whether lines that all differ do so as records do: each has some fields, and a number."""
    first = lines[:100]
    records = [
        each for each in first if len(re.findall(r"\w+", each)) > 3 and re.search(r"\d", each)
    ]
    return len(first) > 2 and len(records) >= 0.9 * len(first)


def _take(columns: dict[str, NDArray[Any]], rows: NDArray[Any]) -> None:
    count = int(rows.sum()) if rows.dtype == bool else len(rows)
    for name, column in columns.items():
        columns[name] = column[:count] if column.strides == (0,) else column[rows]


def _renumbered(codes: NDArray[np.int32], names: list[str]) -> Column:
    """Codes in order of first appearance, and the names of only those that occur."""
    if codes.strides == (0,):
        return Column(np.zeros(len(codes), np.int32), [names[codes[0]]])
    highest = np.maximum.accumulate(codes)
    if codes[0] == 0 and highest[-1] == len(names) - 1 == np.count_nonzero(changes(highest)) - 1:
        return Column(codes, names)
    first = np.full(len(names), len(codes), np.int32)
    np.minimum.at(first, codes, np.arange(len(codes), dtype=np.int32))
    ranking = np.argsort(first, kind="stable")
    used = ranking[: np.count_nonzero(first < len(codes))].tolist()
    return Column(np.argsort(ranking).astype(np.int32)[codes], [names[code] for code in used])
