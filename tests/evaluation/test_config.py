import shutil
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from spa_core import InputError, Scoring, Setup, load_setup, save_setup
from spa_core.predictors.plugins import adapter
from tests.predictors import plain
from tui.cli.setup_options import SetupOptions

FIXTURE = Path(__file__).with_name("version-1.toml")


def specs(setup):
    return [entry.spec for entry in setup.entries]


def test_version_1_opens_whole_and_is_saved_the_same(tmp_path):
    setup = load_setup(FIXTURE)
    assert specs(setup) == ["fxl:k=3,power=1.5,threshold=0.4", "frequent"]
    assert setup.scoring == Scoring(5, 0.25, 0.2, "micro", 0.8, ask="late")
    save_setup(setup, tmp_path / "again.toml")
    assert load_setup(tmp_path / "again.toml").arguments() == setup.arguments()


def test_version_2_opens_whole():
    setup = load_setup(FIXTURE.with_name("version-2.toml"))
    assert specs(setup) == ["mixer:rate=0.1", "fxl:k=3,threshold=0.4"]
    protocol = {"protocol": "new-users", "folds": 3, "min_users": 2, "first": 100, "ask": "late"}
    assert setup.scoring == Scoring(5, 0.25, 0.2, "micro", 0.8, "sessions", **protocol, typing=True)


def test_version_3_opens_whole_and_leaves_the_moment_to_the_question():
    setup = load_setup(FIXTURE.with_name("version-3.toml"))
    assert specs(setup) == ["fxl:k=3,threshold=0.4"]
    assert setup.scoring == Scoring(5, warmup=0.2, question="typing", ask=None)


def test_options_override_the_file():
    setup = SetupOptions(config=FIXTURE, top_k=1, threshold=0.6).setup(warmup=0.5)
    assert specs(setup) == ["fxl:k=3,power=1.5", "frequent"]
    assert setup.scoring == Scoring(1, 0.6, 0.2, "micro", 0.8, ask="late")
    assert specs(SetupOptions(config=FIXTURE, predictor=["ipam"]).setup()) == ["ipam"]


def test_a_plug_in_moves_with_its_set_up(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    shutil.copy(plain.__file__, tmp_path / "project/mine.py")
    monkeypatch.chdir(tmp_path)
    save_setup(Setup.of(["project/mine.py:Attentive:pause=9"]), "project/best.toml")
    (tmp_path / "project").rename(tmp_path / "moved")
    (entry,) = load_setup(tmp_path / "moved/best.toml", trust=True).entries
    assert (entry.predictor.title, entry.predictor.params["pause"]) == ("Attentive", 9)


@pytest.mark.parametrize(
    "name", ["helper.py", " helper.py:Attentive", "helper:Attentive", "helper.more:Attentive"]
)
def test_code_that_a_set_up_names_runs_only_if_trusted(name, tmp_path, monkeypatch):
    (tmp_path / "helper.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    (tmp_path / "best.toml").write_text(f'[[predictor]]\nname = "{name}"')
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="add --trust"):
        SetupOptions(config=Path("best.toml")).setup()
    with pytest.raises(InputError, match="trust=True"):
        load_setup("best.toml")
    assert specs(load_setup("best.toml", ["fxl"])) == ["fxl"]
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError):  # it holds no predictor
        SetupOptions(config=Path("best.toml"), trust=True).setup()
    sys.modules.pop("helper", None)
    assert (tmp_path / "ran").exists()


def test_an_installed_predictor_needs_no_trust(tmp_path, monkeypatch):
    point = EntryPoint("attentive", f"{plain.__name__}:Attentive", "spa_tui.predictors")
    monkeypatch.setattr(adapter, "entry_points", lambda: {"attentive": point})
    save_setup(Setup.of(["attentive:pause=9"]), tmp_path / "best.toml")
    assert specs(load_setup(tmp_path / "best.toml")) == ["attentive:pause=9"]


def test_a_file_as_people_write_it(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbf[scoring]\r\ntop-k = 2\r\n[[predictor]]\r\nname = "FxL:k=4"\r\n')
    assert load_setup(path).arguments() == ["-p", "fxl:k=4", "--top-k", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"version = 5", "newer spa-tui"),
        (b"\n[scoring\n", "line 2"),
        (b"\xff\xfe", "UTF-8"),
        (b"threshold = 0.3", "unknown setting 'threshold'"),
        (b"scoring = 3", r"\[scoring\]"),
        (b'[scoring]\nwarmup = "0.2"', "without quotes"),
        (b"[scoring]\ntop_k = 2.5", "top-k must be"),
        (b"[scoring]\naverage = [1]", "macro or micro"),
        (b'predictor = "fxl"', r"\[\[predictor\]\]"),
        (b"[[predictor]]\nk = 3", "needs a name"),
        (b'[[predictor]]\nname = "fxl"\nk = [1]', "k must be"),
        (b'[[predictor]]\nname = "fxl"\nself = 1', "unknown setting 'self'"),
        (b'[[predictor]]\nname = "fxl"\nthreshold = 7', "threshold must be"),
        (b'[[predictor]]\nname = "fxll"', "Did you mean fxl"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.toml.*{message}"):
        load_setup(tmp_path / "bad.toml")
