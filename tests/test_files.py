"""No output replaces an input or a recording, and none leaves anything behind."""

import errno
import gzip
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from spa_core import FxL, InputError, files, load, load_setup, read_log
from spa_core.evaluation.setup import save_setup
from spa_core.files import atomic_write, check_output, note_input, write_text
from spa_core.logs import Recorder, locate
from tests.cli import spa_tui
from tests.logs.views import rows

LOG = "open\nedit\nsave\n" * 20
TRIALS = "# spa-tui cursor trials version 1\nuser,session,task,time_ms,x,y\n,t,a,0,1,2\n"
WRITERS = [
    "convert {} -o {}",
    "train {} -p fxl -o {}",
    "evaluate {} -p fxl --events {}",
    "evaluate editor --pretrain {} -p fxl --events {}",
    "tune {} -p fxl --save {}",
]
posix = pytest.mark.skipif(os.name != "posix", reason="needs links and signals")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs/team").mkdir(parents=True)
    Path("logs/team/ann.txt").write_text(LOG)
    Path("log.txt").write_text(LOG)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, cause, **options):
    before = contents()
    result = spa_tui(*command.split(), **options)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert contents() == before


@pytest.mark.parametrize("output", ["logs/team/ann.txt", "logs/team/new.csv"])
def test_nothing_is_written_below_a_folder_log(output):
    assert_refused(f"convert logs -o {output}", "inside the input folder")


@posix
@pytest.mark.parametrize("command", WRITERS)
def test_a_file_that_a_folder_links_to_is_refused_before_any_result(command):
    Path("logs/bob.txt").symlink_to("../log.txt")
    assert_refused(command.format("logs", "log.txt"), "is an input")


def test_the_areas_beside_a_log_are_an_input():
    shutil.copy(locate("grapher"), ".")
    shutil.copy(locate("grapher").with_suffix(".areas.toml"), ".")
    assert_refused("convert grapher.csv -o grapher.areas.toml", "is an input")


def test_a_redirected_file_is_an_input():
    with Path("log.txt").open() as redirected:
        assert_refused("convert - -o log.txt", "is an input", stdin=redirected)


def test_a_module_that_a_predictor_imports_is_an_input():
    Path("guesses.py").write_text("ALL = []\n")
    Path("mine.py").write_text(
        "from guesses import ALL\n"
        "class Mine:\n"
        "    def learn(self, action): pass\n"
        "    def predict(self): return ALL\n"
    )
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    assert_refused("evaluate log.txt -p mine.py --events guesses.py", "an input", env=environment)


@pytest.mark.parametrize("output", ["typed.jsonl", "trials.csv"])
def test_a_recording_is_never_replaced(output):
    with Recorder("typed.jsonl") as recorder:
        recorder.action("open", 1)
    Path("trials.csv").write_text(TRIALS)
    before = contents()
    assert_refused(f"generate -o {output}", "is a recording")
    with pytest.raises(InputError, match="is a recording"):
        FxL().save(output)
    assert contents() == before


def test_trials_that_were_read_can_be_continued():
    Path("trials.csv").write_text(TRIALS)
    note_input("trials.csv")
    write_text("trials.csv", [TRIALS, ",u,b,0,1,2\n"])
    assert Path("trials.csv").read_text() == TRIALS + ",u,b,0,1,2\n"


def test_a_file_that_is_read_while_its_replacement_is_written_stays():
    before = contents()
    with pytest.raises(InputError, match="is an input"), atomic_write("log.txt") as file:
        file.write(b"result")
        note_input("log.txt")
    assert contents() == before


def test_a_log_is_still_an_input_when_it_has_grown_and_moved():
    with Path("log.txt").open("a+") as file:
        note_input(file.fileno())
        file.write("quit\n")
    Path("log.txt").rename("old.txt")
    with pytest.raises(InputError, match="is an input"):
        check_output("old.txt")


def test_another_file_on_the_inode_of_an_input_may_be_replaced():
    note_input("log.txt")
    Path("log.txt").write_text("an earlier result")  # as if deleted, and its inode given away
    write_text("log.txt", ["a later result"])
    assert Path("log.txt").read_text() == "a later result"


def test_predictors_and_set_ups_can_be_saved_where_they_were_loaded_from():
    FxL().save("model.spa")
    predictor = load("model.spa")
    for action in "aba":
        predictor.learn(action)
    predictor.save("model.spa")
    assert load("model.spa").predict()[0].action == "b"
    Path("setup.toml").write_text('[[predictor]]\nname = "fxl"\n')
    save_setup(load_setup("setup.toml"), "setup.toml")
    assert "version = " in Path("setup.toml").read_text()


@pytest.mark.parametrize("command", ["convert team", "generate --length 50"])
def test_a_name_in_gz_is_gzipped(command):
    for name in ("a.csv", "a.csv.GZ"):
        assert spa_tui(*command.split(), "-o", name).returncode == 0
    assert gzip.decompress(Path("a.csv.GZ").read_bytes()) == Path("a.csv").read_bytes()
    assert rows(read_log("a.csv.GZ")) == rows(read_log("a.csv"))


def test_the_name_of_another_archive_is_refused():
    assert_refused("convert log.txt -o a.csv.zip", "makes no .zip files")


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_process_and_leaves_no_draft(name):
    Path("out.csv").write_text("earlier")
    before, number = contents(), getattr(signal, name)
    program = (
        "import signal, sys, spa_core.files\n"
        f"signal.signal(signal.{name}, signal.SIG_DFL)\n"
        "with spa_core.files.atomic_write('out.csv') as file:\n"
        "    print(file.write(b'private' * 9999), flush=True)\n"
        "    sys.stdin.read()\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        process.stdout.readline()
        assert len(list(Path().glob(".*.part"))) == 1
        process.send_signal(number)
        assert process.wait(30) == -number
    assert contents() == before


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_program_keeps_its_own_way_with_signals(handler):
    usual = signal.signal(signal.SIGTERM, handler)
    try:
        with atomic_write("out.csv"):
            assert (signal.getsignal(signal.SIGTERM) is handler) == (handler is not signal.SIG_DFL)
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, usual)


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), InputError),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), OSError),
        (OSError("Could not load a library"), OSError),
    ],
)
def test_the_file_is_blamed_only_for_its_own_faults(error, raised):
    before = contents()
    with pytest.raises(raised), atomic_write("out.csv"):
        raise error
    assert contents() == before
    assert not files._drafts
