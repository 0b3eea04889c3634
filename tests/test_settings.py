import pytest

from tui import settings


@pytest.mark.parametrize(
    ("stored", "theme"),
    [
        ('{"version": 1, "theme": "light"}', "light"),
        ('{"version": 1, "the', "dark"),
        ("[]", "dark"),
    ],
)
def test_version_1_opens_and_a_damaged_file_gives_the_defaults(
    stored, theme, tmp_path, monkeypatch
):
    (tmp_path / "settings.json").write_text(stored)
    monkeypatch.setattr(settings, "_path", lambda: tmp_path / "settings.json")
    assert settings.load().theme == theme
