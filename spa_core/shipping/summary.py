"""What a store, a base or a saved predictor holds, read without changing it or running its code."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from spa_core import databases
from spa_core.errors import InputError
from spa_core.predictors.base import load_base
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.saving import BASE, PREDICTOR, read_file
from spa_core.shipping.stats import DailySums, total_of
from spa_core.shipping.store_file import VERSION, StoreFile, is_store, params_in

STORE = "store"


class _ReadOnlyFile(StoreFile):
    """A store of any version, as it was at one moment."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        super().__init__(path)
        self._cursor = connection.cursor()

    def settings(self) -> dict[str, str]:
        return self._unchecked_settings() if self.version() == 1 else super().settings()

    def user_count(self) -> int:
        if self.version() == 1:
            query = "SELECT count(*) FROM users WHERE name IS NOT NULL AND name != zeroblob(16)"
            return int(self._run(query)[0][0])
        return len(self.users())


@contextmanager
def _reading_store(path: Path) -> Iterator[_ReadOnlyFile]:
    """A store's file, which others may be using. It is neither upgraded nor changed."""
    check_is_store(path)
    try:
        with databases.snapshot(path) as connection:
            yield _ReadOnlyFile(path, connection)
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def check_is_store(path: Path) -> None:
    """Raise `InputError` unless there is a store already."""
    if kind_of(path) != STORE:
        raise InputError(f"{path} is not a store." if path.exists() else f"{path}: no such file.")


def stored_spec(path: Path) -> str:
    """A store's predictor with its parameters, as `-p` takes it. It must be one of ours."""
    with _reading_store(path) as file:
        settings = file.settings()
    if (name := settings.get("predictor")) not in [kind.name for kind in BUILT_IN]:
        raise InputError(f"{path} holds your own {name!r:.60}. Name its class with -p.")
    return f"{name}:{','.join(f'{key}={value}' for key, value in params_in(settings).items())}"


def kind_of(path: Path) -> str | None:
    """`STORE`, `BASE` or `PREDICTOR`; None for anything else, such as a log."""
    with suppress(OSError):
        if not path.is_file() or databases.database_of(path):
            return None
        if is_store(path):
            return STORE
        if not databases.is_database(path):  # only SQLite may open one
            with path.open("rb") as file:
                line = file.readline(40)
            for kind in BASE, PREDICTOR:
                if line.startswith(f"spa-tui {kind} ".encode()) and line.split()[-1].isdigit():
                    return kind
    return None


def summarize(path: Path, kind: str) -> dict[str, Any]:
    """The facts about a file of this `kind_of`, for JSON."""
    facts = {STORE: _of_store, BASE: _of_base, PREDICTOR: _of_predictor}[kind](path)
    return {"kind": kind, "name": path.name, "bytes": path.stat().st_size, **facts}


def _of_store(path: Path) -> dict[str, Any]:
    with _reading_store(path) as file:
        version, settings, count = file.version(), file.settings(), file.user_count()
        record = file.ongoing_record()
        rows = file.users() if version == VERSION else []
        ledgers = [ledger for row in rows if row and (ledger := file.current_ledger(row))]
    sums = DailySums()
    for ledger in ledgers:
        sums.add(ledger)
    return {
        "version": version,
        "predictor": settings.get("predictor"),
        "params": params_in(settings),
        "base": settings.get("base"),
        "is_trained": "start" in settings,
        "record": record and str(record),
        "users": count,
        "damaged_users": len(rows) - len(ledgers),
        "stats": sums.stats().as_dict(),
        "by_user": {
            each.user: total_of(each).as_dict() for each in ledgers if each.user is not None
        },
    }


def _of_base(path: Path) -> dict[str, Any]:
    base = load_base(path)
    return {
        "id": base.id,
        "predictor": "mixer",
        "params": base.params,
        "users": base.users,
        "min_users": base.min_users,
        "actions": len(base.actions),
    }


def _of_predictor(path: Path) -> dict[str, Any]:
    saved = read_file(path)
    return {
        "version": saved.version,
        "predictor": saved.predictor,
        "is_plug_in": saved.own,
        "params": saved.params,
        "base": saved.base,
        "actions": len(saved.action_names),
        "open_sessions": len(saved.sessions),
    }
