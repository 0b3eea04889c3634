"""The name that stands for the paper's six predictors."""

import pytest
from typer.testing import CliRunner

from spa_core import InputError, Setup, Store, create, load_setup
from tui.cli.commands import app

SIX = ["IPAM", "ONISI", "Jacobs-Blockeel", "ActiveLeZi", "FxL", "Adaptive FxL"]


def test_it_takes_its_place_in_a_line_up():
    assert Setup.of(["markov", " Published", "frequent"]).labels == ["Markov", *SIX, "Frequent"]
    assert [each.threshold for each in Setup.of("published:threshold=40%").entries] == [0.4] * 6


def test_a_set_up_file_may_use_it(tmp_path):
    (tmp_path / "six.toml").write_text('[[predictor]]\nname = "published"\nthreshold = 0.4\n')
    setup = load_setup(tmp_path / "six.toml")
    assert setup.labels == SIX and {each.threshold for each in setup.entries} == {0.4}


def test_a_typo_of_it_is_recognised():
    with pytest.raises(InputError, match="Did you mean published"):
        Setup.of("publishd")


def test_the_library_says_where_it_takes_only_one(tmp_path):
    with pytest.raises(InputError, match="names six predictors"):
        create("published")
    with pytest.raises(InputError, match="names six predictors"):
        Store(tmp_path / "users.db", "published")


@pytest.mark.parametrize("command", ["train editor -o model.spa", "sweep k editor"])
def test_a_command_says_where_it_takes_only_one(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="one predictor"):
        CliRunner().invoke(app, [*command.split(), "-p", "published"], catch_exceptions=False)
