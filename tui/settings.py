"""What is remembered between runs: the choice of theme."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from spa_core.errors import InputError
from spa_core.files import atomic_write

VERSION = 1


def _path() -> Path:
    return platformdirs.user_config_path("spa-tui", appauthor=False) / "settings.json"


def _stored() -> dict[str, Any]:
    try:
        return dict(json.loads(_path().read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):
        return {}


def load_theme() -> str:
    """Light or dark. It is dark if the file is missing, damaged or of a later version."""
    stored = _stored()
    is_light = stored.get("version") == VERSION and stored.get("theme") == "light"
    return "light" if is_light else "dark"


def save_theme(theme: str) -> None:
    """Raises `InputError` if it cannot, or if a later version's settings would be lost."""
    if isinstance(version := _stored().get("version"), int) and version > VERSION:
        raise InputError(f"{_path()} belongs to a newer spa-tui, and is left as it is.")
    with suppress(OSError):  # writing reports it
        _path().parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(_path()) as file:
        file.write(json.dumps({"version": VERSION, "theme": theme}).encode())
