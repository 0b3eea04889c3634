"""Programs give the same results whatever happens to the cache, the workers or the process."""

import gc
import os
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from spa_core.compiler import Program, cache, compile_all, kernel, long_loops, worker
from spa_core.compiler.kernels import fingerprint
from tests.cli import spa_json
from tests.lengths import IS_LONG
from tests.programs import built_in_programs

SCRIPT = """
import os
from spa_core import Recent
predictor = Recent()
cached = predictor.program.is_cached
predictor.compile().learn("open")
assert predictor.program.is_native != ("NUMBA_DISABLE_JIT" in os.environ)
print(cached, predictor.predict()[0].action)
"""
SCALE = 2


def start(folder):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder)}
    command = [sys.executable, "-c", SCRIPT]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def run(folder):
    return start(folder).communicate()[0].strip()


def test_two_first_runs_at_once_then_a_warm_one_then_a_damaged_cache(tmp_path):
    copies = [start(tmp_path), start(tmp_path)]
    assert [copy.communicate()[0].split()[1] for copy in copies] == ["open", "open"]
    assert run(tmp_path) == "True open"
    code = next(tmp_path.rglob("*.code"))
    damaged = bytearray(code.read_bytes())
    damaged[2000:4000] = bytes(2000)
    code.write_bytes(damaged)
    assert [run(tmp_path), run(tmp_path)] == ["False open", "True open"]


def test_with_nowhere_to_keep_it_the_code_is_compiled_in_memory(tmp_path):
    (tmp_path / "a file").touch()
    assert run(tmp_path / "a file" / "cache") == "False open"


def test_with_the_jit_disabled_everything_is_interpreted(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert run(tmp_path) == "True open"
    assert not list(tmp_path.iterdir())


@kernel
def scaled(value):
    return SCALE * value


def test_a_helpers_constant_is_part_of_the_fingerprint(monkeypatch):
    def entry(value):
        return scaled(value)

    before = fingerprint(entry)
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert fingerprint(entry) != before


def test_a_fingerprint_follows_the_code_and_not_its_place():
    def of(source, file):
        names = {}
        exec(compile(source, file, "exec"), names)
        return fingerprint(names["entry"])

    first = of("def entry(x): return x + 1", "here.py")
    assert first == of("# moved\n\ndef entry(x): return x + 1", "there.py")
    assert first != of("def entry(x): return x - 1", "here.py")
    assert first != of("def entry(x): return x + 2", "here.py")


def test_marking_long_loops_changes_the_fingerprint():
    def entry(value):
        return value

    before = fingerprint(entry)
    assert fingerprint(long_loops(entry)) != before


def test_each_cpu_has_its_own_file(monkeypatch):
    here = cache.file_for("program", "version")
    monkeypatch.setattr(cache, "processor", lambda: ("another", "kind of", "CPU"))
    assert cache.file_for("program", "version") != here


class Parts(NamedTuple):
    grid: np.ndarray
    state: np.void
    weight: float


def parts():
    return Parts(np.arange(24.0).reshape(2, 3, 4), np.zeros(2, "u1,i8")[1], 0.5)


def weigh(parts, row, negate):
    if row < 0:
        raise ValueError("no such row")
    parts.state["f1"] += 1
    value = parts.grid[row, 2, 1] * parts.weight
    return -value if negate else value, parts.state["f1"], row > 0


def count_while_unset(counts):
    counts[1] = 1
    while counts[0] == 0 and counts[1] < 2_000_000_000:
        counts[1 + counts[2]] += 1  # it might write anywhere, so the flag is read each time
    return counts[0]


def in_this_process(entry, *example):
    program = Program(f"{__name__}:{entry.__name__}", entry, lambda: example)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker, "_start", lambda: None)
        program.compile()
    return program


@pytest.fixture(scope="module")
def program():
    made = in_this_process(weigh, parts(), 0, False)
    assert made.is_native
    return made


def test_machine_code_takes_and_returns_what_python_does(program):
    assert program(parts(), 1, True) == weigh(parts(), 1, True) == (-10.5, 1, True)
    assert program(parts(), np.int32(0), False) == (4.5, 1, False)


def test_a_bound_call_sees_changes_and_keeps_its_arguments_alive(program):
    given = parts()
    call, grid = program.bind(given, 1, False), weakref.ref(given.grid)
    del given
    gc.collect()
    assert call() == (10.5, 1, True)
    grid()[1, 2, 1] = 8
    assert call() == (4.0, 2, True)
    del call
    assert grid() is None


def test_a_call_with_its_first_argument_bound_checks_the_others(program):
    given = parts()
    call, grid = program.bind_first(given), weakref.ref(given.grid)
    del given
    gc.collect()
    assert [call(1, False), call(0, True)] == [(10.5, 1, True), (-4.5, 2, False)]
    for wrong in (0.5, False), (0,):
        with pytest.raises(TypeError):
            call(*wrong)
    with pytest.raises(TypeError):
        program.bind_first(parts()._replace(grid=None))
    del call
    assert grid() is None


@pytest.mark.parametrize(
    "arguments",
    [
        (parts()._replace(grid=np.zeros((2, 3, 4), "f4")), 0, False),
        (parts()._replace(grid=np.zeros((2, 3))), 0, False),
        (parts()._replace(grid=np.zeros((2, 3, 8))[:, :, ::2]), 0, False),
        (parts()._replace(grid=np.frombuffer(bytes(192)).reshape(2, 3, 4)), 0, False),
        (parts()._replace(grid=None), 0, False),
        (parts()._replace(state=np.zeros(1, "u1,i4")[0]), 0, False),
        (parts()._replace(state=np.zeros((), "u1,i8")), 0, False),
        (tuple(parts()), 0, False),
        (parts(), 0.5, False),
        (parts(), 0),
    ],
)
def test_wrong_types_are_refused_on_binding(program, arguments):
    with pytest.raises(TypeError):
        program.bind(*arguments)


def test_an_error_in_a_kernel_is_raised(program):
    with pytest.raises(RuntimeError, match="kernel raised"):
        program(parts(), -1, False)


def test_other_threads_run_during_a_bound_call():
    counts = np.zeros(3, np.int64)
    program = in_this_process(count_while_unset, counts)
    assert program.is_native
    with ThreadPoolExecutor(1) as pool:
        seen = pool.submit(program.bind(counts))
        while not counts[1]:
            pass
        counts[0] = 7
        assert seen.result() == 7


def test_threads_share_one_request(program):
    fresh, together = Program(program.address, weigh, program._example), threading.Barrier(4)

    def use(row):
        together.wait()
        future = fresh.request()
        assert not future.cancel()
        fresh.compile()
        return future, {fresh(parts(), row, False)[0] for _ in range(200)}

    with ThreadPoolExecutor(4) as pool:
        futures, values = zip(*pool.map(use, [0, 1, 0, 1]), strict=True)
    assert len(set(futures)) == 1
    assert values == ({4.5}, {10.5}, {4.5}, {10.5})


LARGE = np.arange(200_000)


def uses_a_large_global(index):
    return LARGE[index]


def uses_python(number):
    return len(Path(str(number)).name)


@pytest.mark.parametrize("entry", [uses_python, uses_a_large_global])
def test_what_cannot_be_compiled_is_interpreted_and_logged(entry, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    caplog.set_level("INFO")
    program = in_this_process(entry, 0)
    assert not program.is_native
    assert program(12) == program.bind(12)() == entry(12)
    assert "errors.log" in caplog.text
    assert "Traceback" in (tmp_path / "compiled/errors.log").read_text()


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for Python is a shell script")
@pytest.mark.parametrize(
    ("script", "logged", "is_native"),
    [("echo broken >&2; exit 3", "broken", True), ("exec sleep 600", "status -9", False)],
)
def test_a_host_compiles_if_a_worker_cannot_start_but_not_if_it_hangs(
    script, logged, is_native, tmp_path, monkeypatch
):
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\n{script}\n")
    python.chmod(0o700)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr(worker, "_TIMEOUT_SECONDS", 600 if is_native else 0.5)
    program = Program("nowhere:SCALED", scaled, lambda: (0,))
    compile_all([program])
    assert program.is_native == is_native
    assert program(4) == 8
    assert logged in (tmp_path / "compiled/errors.log").read_text()


SMALL = """
import math
from spa_core.compiler import Program, kernel

@kernel
def root(value):
    return math.sqrt(value)

def entry(value):
    return root(value) + math.gamma(3.0 + value - 9)  # gamma is one of numba's C helpers

PROGRAM = Program("small:PROGRAM", entry, lambda: (0.0,))
"""


def run_with_a_small_program(folder, script, fault=""):
    (folder / "small.py").write_text(f"{SMALL}{fault}")
    paths = os.pathsep.join([str(folder), str(Path(__file__).parents[1])])
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder), "PYTHONPATH": paths}
    command = [sys.executable, "-c", f"from small import PROGRAM\n{script}"]
    return subprocess.check_output(command, env=environment, text=True, timeout=120).split()


FORKING = """
import os, sys, time
from spa_core.compiler import worker
if {in_a_thread}:
    worker._start = lambda: None
future, children = PROGRAM.request(), []
for pause in (0, 0.02, 0.3, None):
    future.result() if pause is None else time.sleep(pause)
    if not (child := os.fork()):
        PROGRAM.compile()
        sys.exit(0 if PROGRAM.is_native and PROGRAM(9.0) == 5 else 1)
    children.append(child)
print(PROGRAM.is_native, *(os.waitpid(child, 0)[1] for child in children))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("in_a_thread", [False, True])
def test_a_child_forked_at_any_moment_gets_machine_code_and_exits(tmp_path, in_a_thread):
    printed = run_with_a_small_program(tmp_path, FORKING.format(in_a_thread=in_a_thread))
    assert printed == ["True", "0", "0", "0", "0"]
    assert not (tmp_path / "compiled/errors.log").exists()


@pytest.mark.parametrize(
    ("step", "is_native"),
    [("backend._translated", True), ("backend._emit", False), ("machine_code._link", False)],
)
def test_code_that_ends_a_worker_goes_to_a_careful_one_and_never_to_the_host(
    tmp_path, step, is_native
):
    fault = f"""
import os
from spa_core.compiler import backend, machine_code
{step} = lambda *_: os._exit(70)
"""
    script = "PROGRAM.compile()\nprint(PROGRAM.is_native, PROGRAM(9.0))"
    assert run_with_a_small_program(tmp_path, script, fault) == [str(is_native), "5.0"]
    assert "status 70" in (tmp_path / "compiled/errors.log").read_text()
    assert bool(list(tmp_path.rglob("*.code"))) == is_native


def test_a_request_for_which_no_thread_could_start_is_not_answered_later(tmp_path, monkeypatch):
    def fail(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sys, "frozen", True, raising=False)  # so that no process is started
    monkeypatch.setattr(worker, "_MOST_WORKERS", len(worker._threads) + 1)
    refused, later = threading.Event(), threading.Event()
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(threading.Thread, "start", fail)
        worker.submit("nowhere:FIRST", lambda has_died: refused.set())
    worker.submit("nowhere:SECOND", lambda has_died: later.set())
    assert later.wait(60) and not refused.is_set()


def test_a_worker_outlasts_ctrl_c(tmp_path):
    fault = """
import signal, sys
if "spa_core.compiler.backend" in sys.modules:  # only in the worker
    signal.raise_signal(signal.SIGINT)
"""
    script = "PROGRAM.compile()\nprint(PROGRAM.is_native)"
    assert run_with_a_small_program(tmp_path, script, fault) == ["True"]
    assert not (tmp_path / "compiled/errors.log").exists()


def test_with_changed_internals_of_numba_there_is_machine_code_and_the_same_figures(tmp_path):
    name = "mixer" if IS_LONG else "recent"  # Mixer takes numba 40 s
    script = f"""
import numba.core.ssa
from spa_core import create, evaluate, read_log
from spa_core.compiler import backend
del numba.core.ssa.reconstruct_ssa  # numba itself keeps what it has imported
create("{name}").program.store()
(result,) = evaluate(read_log("team"), ["{name}"]).results
print(result.predictor.program.is_native, result.metrics.hit_rate)
"""
    (usual,) = spa_json("evaluate", "team", "-p", name)["results"]
    assert run_with_a_small_program(tmp_path, script) == ["True", str(usual["hit_rate"])]
    assert "without numba's internals" in (tmp_path / "compiled/errors.log").read_text()


def test_every_built_in_program_takes_the_quick_translation():
    programs = set(built_in_programs())
    assert len(programs) > 50
    compile_all(programs)
    symbols = {each.address: cache.read(each._cache_file()).symbol for each in programs}
    assert symbols == dict.fromkeys(symbols, "run")  # numba alone gives the function another name


@kernel
def checked(number):
    if number > 1000:
        raise ValueError("too large")
    return number


def exercise(numbers, count, scale):
    """Variables that swap, change type or are set on one path, and one operand in two places."""
    low, high, total = 0, 1, 0
    for _ in range(count):
        low, high = high, low + high
    for place in range(len(numbers) - 1, -1, -2):
        for number in numbers[place:]:
            total += int(number) * int(number) - int(number) * place
    for place in range(count, 3):
        total += place
    for step, place in enumerate(range(1, 20, count + 1)):
        total += step * place
    if count > 2:
        found = numbers[-1]
    if count > 3:
        total += found * scale
    return checked(low), total, int(scale), min(scale, count), max(scale, 0.0), scale**2


def with_an_inner_function(number):
    def twice(value):
        return 2 * value

    return twice(number)


def test_the_quick_translation_means_what_python_does(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    numbers = np.array([3, 250, 7, 0, 9], np.uint8)
    program = in_this_process(exercise, numbers, 0, 0.0)
    assert program.is_native
    assert not (tmp_path / "compiled/errors.log").exists()
    for count, scale in (0, 2.5), (3, -2.5), (9, 0.0), (4, 1e9):
        assert program(numbers, count, scale) == exercise(numbers, count, scale)
    with pytest.raises(RuntimeError, match="kernel raised"):
        program(numbers, 30, 1.0)


def test_what_the_quick_translation_lacks_is_compiled_by_numba_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    program = in_this_process(with_an_inner_function, 0)
    assert program.is_native
    assert program(21) == 42
    assert "without numba's internals" in (tmp_path / "compiled/errors.log").read_text()
