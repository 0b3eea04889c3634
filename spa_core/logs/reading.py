"""From a name the user gave to a `Log`."""

import dataclasses
from pathlib import Path
from typing import Any

from spa_core.errors import InputError
from spa_core.logs.builder import LogBuilder
from spa_core.logs.encoder import Encoder
from spa_core.logs.formats import choose_format
from spa_core.logs.log import Log
from spa_core.logs.options import ReadOptions
from spa_core.logs.report import Report
from spa_core.logs.source import STDIN, open_source
from spa_core.logs.times import TimeReader
from spa_core.progress import Progress, silent


def samples() -> dict[str, Path]:
    """The bundled logs, by name."""
    package = Path(__file__).parent.parent
    installed = package / "sample_logs"
    folder = installed if installed.is_dir() else package.parent / "sample_logs"
    return {path.stem: path for path in sorted(folder.glob("*")) if path.suffix in (".txt", ".csv")}


def locate(source: str | Path) -> Path:
    """The file or folder that a name stands for: one that exists, else a bundled sample."""
    if str(source) and Path(source).exists():
        return Path(source)
    known = samples()
    for name, path in known.items():
        if str(source) in (name, path.name, f"sample_logs/{path.name}"):
            return path
    raise InputError(f"{source}: no such file. The samples are: {', '.join(known)}.")


def read_log(
    source: str | Path,
    options: ReadOptions | None = None,
    *,
    progress: Progress = silent,
    **overrides: Any,
) -> Log:
    """Read a file, a folder with a file per user, a bundled sample, or "-" for standard input."""
    options = dataclasses.replace(options or ReadOptions(), **overrides)
    report = Report()
    path = STDIN if source == STDIN else locate(source)
    with open_source(path, encoding=options.encoding, report=report, progress=progress) as opened:
        found = choose_format(opened, options)
        builder = LogBuilder(Encoder(options, commands=found.commands), report)
        builder.add(found.read(opened, options), opened, TimeReader(opened, options.date_order))
    return builder.build(Path(opened.name).name, found.name, progress)
