import gzip
import json

import numpy as np
import pytest

from scripts.make_grapher import grapher_trials
from spa_core import tasks
from spa_core.errors import InputError
from spa_core.logs import ReadOptions, locate, read_log
from spa_core.tasks import Box, Sampling, Trial
from spa_core.tasks.recording import TrialFile
from tests.tasks.made_up import trace

TRACES = "session,task,time_ms,x,y\n1,a,0,1.5,2\n1,a,20,3,4\n2,b,0,5,6\n2,b,40,7,8\n"
POINTS = [("a", [[0, 1.5, 2], [20, 3, 4]]), ("b", [[0, 5, 6], [40, 7, 8]])]
OGAMA_COLUMNS = "SubjectName TrialID TrialName TrialSequence TrialCategory Time GazePosX GazePosY"
OGAMA_COLUMNS += " MousePosX MousePosY EventType EventTask"
AOI = (
    "# OGAMA\n" * 6
    + "ID\tTrialID\tSlideNr\tShapeName\tShapeType\tShapeNumPts\tShapePts\tShapeGroup\t"
    + "AOI Area Size %\t\n"
    + "1\t7\t0\tbox\tRectangle\t4\tP0:(1,000.0;0.0) P1:(1,300.5;0.0) P2:(1,300.5;50.0) "
    + "P3:(1,000.0;50.0)\t\t1\t\n"
    + "2\t7\t0\tdot\tEllipse\t4\tP0:(0.0;0.0) P1:(20.0;0.0) P2:(20.0;20.0) P3:(0.0;20.0)\t\t1\t\n"
    + "3\t8\t0\twedge\tPolyline\t3\tP0:(0.0;0.0) P1:(90.0;0.0) P2:(0.0;90.0)\t\t1\t\n"
)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
        return path

    return save


def points(data):
    return [
        (each.task, np.column_stack([each.trace.time_ms, each.trace.x, each.trace.y]).tolist())
        for each in data.trials
    ]


def ogama(separator, number, categories=("find", "read")):
    rows = [
        OGAMA_COLUMNS.split(),
        ["ann", "7", "one", "0", categories[0], "0", "", "", number(1234.5), number(20), "", ""],
        ["ann", "7", "one", "0", categories[0], "5", "", "", "", "", "Mouse", "Down"],
        ["ann", "7", "one", "0", categories[0], "100", "", "", number(10), number(10), "", ""],
        ["bob", "8", "two", "0", categories[1], "0", "", "", number(10), number(10), "", ""],
    ]
    return "# OGAMA\n" * 7 + "".join(separator.join(row) + separator + "\r\n" for row in rows)


def english(number):
    return f"{number:,.2f}"


def german(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (TRACES, "data.csv.gz"),
        ("Study 4\n\n" + TRACES.replace(",", ";").replace(".", ","), "data.csv"),
        (
            TRACES.replace("session,task,time_ms,x,y", "Trial,TASK,Time (ms),Mouse X,Mouse Y"),
            "a.txt",
        ),
        (TRACES.replace("1,a,20", "1,,20"), "data.csv"),
        (TRACES.replace("1,a,20", "1,A.,20"), "data.csv"),
        (TRACES.replace("\n2,", "\n1,"), "the clock starts again for each task.csv"),
        (TRACES.replace("session", "other"), "no session column.csv"),
        (TRACES.replace("time_ms", "time"), "data.csv"),
        (TRACES.replace("_ms", "").replace(",20,", ",0.02,").replace(",40,", ",0.04,"), "s.csv"),
        ("session,task,time_ms,x,y\n1,a,20,3,4\n2,b,0,5,6\n1,a,0,1.5,2\n2,b,40,7,8\n", "mixed.csv"),
        (
            "\n".join(
                json.dumps({"session": task, "task": task, "time_ms": time, "x": x, "y": y})
                for task, rows in POINTS
                for time, x, y in rows
            ),
            "data.jsonl",
        ),
    ],
)
def test_traces_as_people_save_them(saved, text, name):
    assert points(tasks.read_trials(saved(text, name))) == POINTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRACES.replace(",3,", ",three,"), "line 3"),
        (TRACES.replace(",3,", ",3e20,"), "line 3"),
        (TRACES.replace(",40,", ",400000000,"), "24 hours"),
        (TRACES + "2,b,950,7,8\n2,b,1.050,7,8\n", "line 7.*ambiguous"),
        (TRACES.replace("time_ms", "frame"), "no time_ms column"),
        (TRACES.replace("_ms", "").replace("20", "1").replace("40", "1"), "time_s or time_ms"),
        (TRACES.replace("task", "job"), "--task-column"),
        (TRACES.replace(",b,", ",a,"), "at least two"),
        ("session,task,time_ms,x,y\n", "no row"),
        ("session,task\n1,a\n", "no action"),
        ("\n", "empty"),
    ],
)
def test_bad_tables_name_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        tasks.read_trials(saved(text)).labelled()


@pytest.mark.parametrize(
    ("separator", "number"), [("\t", english), (";", lambda value: german(english(value)))]
)
def test_ogama_in_either_locale(saved, separator, number):
    path = saved(ogama(separator, number), "raw.txt")
    data = tasks.read_trials(path)
    assert points(data) == [("find", [[0, 1234.5, 20], [100, 10, 10]]), ("read", [[0, 10, 10]])]
    areas = tasks.read_areas(saved(AOI if separator == "\t" else german(AOI), "aoi.txt"))
    observer = Sampling(100, areas).observer([trial.trace for trial in data.trials])
    assert [trial.steps(observer).symbols for trial in data.trials] == [["box", "dot"], ["wedge"]]
    assert read_log(path).users == ["ann", "bob"]
    with pytest.raises(InputError, match="TrialID"):
        observer.layout("9")


def test_three_decimals_are_not_taken_for_thousands(saved):
    text = "session,task,time_ms,x,y\n1,a,100,300,1\n1,a,116.667,238.462,1\n"
    assert points(tasks.read_trials(saved(text))) == [("a", [[100, 300, 1], [116.667, 238.462, 1]])]


def test_ogamas_trial_names_serve_where_categories_do_not(saved):
    assert tasks.read_trials(saved(ogama("\t", english, ("", "")))).tasks == ["one", "two"]


def test_a_log_with_a_task_column(saved):
    text = "user,session,job,time,action\nu,1,a,2024-01-02 10:05,git push\n"
    text += "v,1,b,2024-01-02 09:00,007\nu,1,a,2024-01-02 10:00,NA\n"
    data = tasks.read_trials(saved(text), ReadOptions(words=1), task_column="job")
    found = [(trial.user, trial.task, trial.columns) for trial in data.trials]
    assert found == [("u", "a", (["NA", "git"],)), ("v", "b", (["007"],))]


def test_clicks_with_positions_stay_a_log_of_actions(saved):
    assert read_log(saved("event,time_ms,x,y\nopen,0,1,2\n")).actions == ["open"]


@pytest.mark.parametrize("gap", [" ", "\t", "  \t"])
def test_crfpp_data(saved, gap):
    text = '\nHe PRP B\n, , O\nran VB O\n\n \n" # B\n'.replace(" ", gap)
    one, two = tasks.read_trials(saved(text, "train.data")).trials
    assert (one.columns, one.task) == ((("He", ",", "ran"), ("PRP", ",", "VB")), "O")
    assert (one.labels, two.labels, two.task) == (["B", "O", "O"], None, "B")


def test_ragged_crfpp_data_names_the_line(saved):
    with pytest.raises(InputError, match="line 4: it has 1 column, but line 1 has 2"):
        tasks.read_trials(saved("a X\nb X\n\nc\n", "train.data"))


def test_areas_from_toml(saved):
    text = "screen = [100, 50]\n[areas]\nbox = { rectangle = [10, 20, 5, 6] }\n"
    layout = tasks.read_areas(saved(text + "[areas.fan]\npolygon = [[0,0],[4,0],[0,4]]", "a.toml"))
    assert layout.screen == Box(0, 0, 100, 50)
    assert [(a.name, a.size) for a in layout.areas] == [("box", 30), ("fan", 8)]
    assert layout.areas[0].box == Box(10, 20, 15, 26)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[areas]\nbox = {", "line 2|end of document"),
        ("[areas]\nbox = { circle = [1, 2, 3] }", "'box' needs one of"),
        ("[areas]\nbox = { ellipse = [1, 2, 0, 4] }", "above 0"),
        ("[areas]\nbox = { rectangle = [1, 2, nan, 4] }", "above 0"),
        ("[areas]\nbox = { polygon = [[1, 2], [3, 4]] }", "three or more"),
        ("[areas]\noutside = { rectangle = [1, 2, 3, 4] }", "not 'outside'"),
        ("box = 1", "unknown key"),
        ("", r"\[areas\]"),
    ],
)
def test_bad_areas_name_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        tasks.read_areas(saved(text, "a.toml"))


def test_the_sample_is_what_its_generator_makes():
    shipped = tasks.read_trials("grapher")
    assert points(shipped) == points(tasks.TaskData("", grapher_trials()))
    assert (len(shipped.tasks), len(tasks.areas_beside("grapher").areas)) == (3, 8)


def test_recorded_trials_read_back(tmp_path):
    file = TrialFile(tmp_path / "mine.csv")
    trials = [Trial(f"t{n}", '=say "hi", ü', trace((0, n, 2), (30, 3.5, 4))) for n in range(3)]
    for trial in trials:
        TrialFile(file.path).add(trial)
    file.remove(trials[1])
    data = tasks.read_trials(file.path)
    assert points(data) == points(tasks.TaskData("", trials[::2]))
    assert data.notes == ()


def test_version_1_recordings_still_open(saved):
    text = "# spa-tui cursor trials version 1\nuser,session,task,time_ms,x,y\n,t,a,0,1,2\n"
    assert points(tasks.read_trials(saved(text))) == [("a", [[0, 1, 2]])]
    with pytest.raises(InputError, match="Upgrade"):
        tasks.read_trials(saved(text.replace("version 1", "version 2")))


def test_a_new_recording_is_not_named_like_an_archive(tmp_path):
    for name in "mine.csv.gz", "mine.zip":
        with pytest.raises(InputError, match=r"Leave \.gz out|makes no \.zip"):
            TrialFile(tmp_path / name)


def test_other_files_are_never_recorded_to():
    with pytest.raises(InputError, match="left as it is"):
        TrialFile(locate("grapher"))


def ogama_rows(*rows):
    header = "SubjectName Comments TrialID TrialSequence TrialCategory EliminateData EventType"
    header += " EventParam Time MousePosX MousePosY"
    lines = [header.split(), *(f"ann,{row}".split(",") for row in rows)]
    return "# OGAMA\n" * 7 + "".join("\t".join(cells) + "\t\r\n" for cells in lines)


def test_ogamas_marks_and_empty_samples(saved):
    text = ogama_rows(
        '"tired,7,0,find,,,,0,0.00,0.00',
        '"tired,7,0,find,,,,10,0.00,5.00',
        '"tired,7,1,find,x,,,0,1.00,1.00',
        '"tired,7,2,read, ,,,0,2.00,2.00',
    )
    data = tasks.read_trials(saved(text, "raw.txt"))
    assert points(data) == [("find", [[10, 0, 5]]), ("read", [[0, 2, 2]])]
    assert "Left out 1 trial marked EliminateData." in data.notes


def test_ogamas_areas_belong_to_a_slide(saved):
    text = ogama_rows(
        ",7,0,find,,,,0,10.00,10.00",
        ",7,0,find,,Slide,1#second,50,,",
        ",7,0,find,,,,100,10.00,10.00",
        ",7,0,find,,Slide,2#third,150,,",
        ",7,0,find,,,,200,10.00,10.00",
        ",8,1,read,,,,0,10.00,10.00",
    )
    trials = tasks.read_trials(saved(text, "raw.txt")).trials
    areas = tasks.read_areas(saved(AOI.replace("2\t7\t0", "2\t7\t1"), "aoi.txt"))
    observer = Sampling(100, areas).observer([trial.trace for trial in trials])
    symbols = [trial.steps(observer).symbols for trial in trials]
    assert symbols == [["outside", "dot", "outside"], ["wedge"]]


def test_two_clocks_ask_for_the_time_column(saved):
    text = "server time,client time,x,y\n0,0,1,2\n0.25,0.125,3,4\n"
    with pytest.raises(InputError, match=r"server time, client time.*--time-column"):
        tasks.read_trials(saved(text))
    chosen = tasks.read_trials(saved(text), ReadOptions(time_column="client time"))
    assert points(chosen) == [("", [[0, 1, 2], [125, 3, 4]])]
    assert points(tasks.read_trials(saved(text.replace("server time", "n")))) == points(chosen)


def test_ogama_after_a_spreadsheet_has_quoted_it(saved):
    text = ogama("\t", english).replace("1,234.50", '"1,234.50"')
    assert points(tasks.read_trials(saved(text, "raw.txt")))[0][1][0] == [0, 1234.5, 20]
    with pytest.raises(InputError, match="no row has"):
        tasks.read_trials(saved(ogama_rows(), "raw.txt"))
