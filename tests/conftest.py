import functools
import gc
import itertools
import os

import pytest
import typer.main
import typer.testing
from hypothesis import HealthCheck, settings

from spa_core.compiler import cache
from spa_core.parallel import cores
from tests.lengths import length

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=length(40),
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# Otherwise the cache would move with a test's private home, and all be compiled again.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache.folder().parent))
# Idle BLAS threads would cost each new process a tenth of a second.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Typer would build every command anew for each run in this process.
typer.main.get_command = typer.testing._get_command = functools.cache(typer.main.get_command)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a worker often waits for a shell or a server."""
    return cores() + 1


def pytest_collection_finish():
    """Collect garbage seldom, and never among the modules and tests, which all stay."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    root = tmp_path_factory.mktemp("homes")
    return (root / str(number) for number in itertools.count())


@pytest.fixture(autouse=True)
def private_folders(homes, monkeypatch):
    """No test touches the developer's own recordings or settings."""
    home = next(homes)
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home))  # platformdirs, on Windows


def pytest_make_parametrize_id(val, argname):
    """Name bytes after their argument. Archives hold the time, which differs between workers."""
    return argname if isinstance(val, bytes) else None
