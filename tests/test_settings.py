import json

import pytest

from spa_core import InputError
from tui import settings


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "_path", lambda: tmp_path / "settings.json")
    return tmp_path / "settings.json"


def test_version_1_opens_and_is_what_is_saved(file):
    file.write_text('{"version": 1, "theme": "light"}')
    assert settings.load_theme() == "light"
    settings.save_theme("dark")
    assert json.loads(file.read_text()) == {"version": 1, "theme": "dark"}


def test_a_later_version_is_neither_misread_nor_replaced(file):
    later = '{"version": 2, "theme": "light", "speed": 8}'
    file.write_text(later)
    assert settings.load_theme() == "dark"
    with pytest.raises(InputError, match="newer spa-tui"):
        settings.save_theme("dark")
    assert file.read_text() == later


@pytest.mark.parametrize("damaged", ['{"version": 1, "the', "[1]", '{"version": 1, "theme": []}'])
def test_a_damaged_file_gives_the_defaults_and_is_replaced(damaged, file):
    file.write_text(damaged)
    assert settings.load_theme() == "dark"
    settings.save_theme("light")
    assert settings.load_theme() == "light"
