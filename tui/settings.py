"""The few choices that are remembered between runs."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from spa_core.files import atomic_write

VERSION = 1


class Settings(NamedTuple):
    theme: str = "dark"


def _path() -> Path:
    return platformdirs.user_config_path("spa-tui", appauthor=False) / "settings.json"


def load() -> Settings:
    """The defaults, if the file is missing or damaged."""
    try:
        return Settings(theme=json.loads(_path().read_bytes())["theme"])
    except (OSError, ValueError, LookupError, TypeError):
        return Settings()


def save(settings: Settings) -> None:
    with suppress(OSError):  # writing reports it
        _path().parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(_path()) as file:
        file.write(json.dumps({"version": VERSION, **settings._asdict()}).encode())
