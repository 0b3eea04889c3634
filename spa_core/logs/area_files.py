"""Areas from a TOML file, or from OGAMA's AOI table."""

import json
import math
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from spa_core.cursor.areas import OUTSIDE, SHAPES, Area, Box, Layout
from spa_core.cursor.sampling import slide_name
from spa_core.files import atomic_write
from spa_core.logs.actions import tidy
from spa_core.logs.archives import unpacked_name
from spa_core.logs.opening import open_source
from spa_core.logs.source import Source
from spa_core.logs.tables import head_names, read_columns
from spa_core.logs.tables.roles import Roles

MAX_AREAS = 10_000
_OGAMA = {name: [name] for name in ("TrialID", "ShapeName", "ShapeType", "ShapePts")}
_OGAMA_SHAPES = {"rectangle": "rectangle", "ellipse": "ellipse", "polyline": "polygon"}
_OGAMA_POINT = re.compile(r"P\d+:\s*\(([^;()]+);([^;()]+)\)")
_OGAMA_NUMBER = re.compile(r"(-?\d[\d.,]*?)(?:[.,](\d{1,2}))?")
_EXAMPLE = "such as: menu = { rectangle = [0, 0, 200, 40] }  # left, top, width, height"


def read_areas(path: str | Path) -> Layout | Mapping[str, Layout]:
    """One layout from TOML, or one for each slide of each TrialID from OGAMA.

    >>> from spa_core.logs import locate
    >>> read_areas(areas_path(locate("grapher"))).areas[0].name
    'equation'
    """
    with open_source(path) as source:
        if source.suffix != ".toml" and head_names(source, Roles(_OGAMA)):
            return _read_ogama(source)
        try:
            document = tomllib.loads("".join(source.texts()).removeprefix("\ufeff"))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise source.error(f"it is neither TOML nor OGAMA's AOI table: {error}.") from None
    if unknown := set(document) - {"screen", "areas"}:
        raise source.error(f"unknown key {min(unknown)!r}. Put areas under [areas], {_EXAMPLE}")
    listed = document.get("areas")
    if not isinstance(listed, dict) or not 0 < len(listed) <= MAX_AREAS:
        raise source.error(f"[areas] must list from 1 to {MAX_AREAS:,} areas, {_EXAMPLE}")
    areas = tuple(_toml_area(source, tidy(name), shape) for name, shape in listed.items())
    if "screen" not in document:
        return Layout(areas)
    size = _numbers(document["screen"], 2)
    if not size or min(size) <= 0:
        raise source.error("screen is a width and a height, such as: screen = [1920, 1080]")
    return Layout(areas, Box(0, 0, size[0], size[1]))


def write_areas(path: Path, layout: Layout) -> None:
    """Write a layout as the TOML that `read_areas` reads."""
    screen = layout.screen
    lines = [f"screen = {[screen.right, screen.bottom]}", ""] if screen else []
    lines.append("[areas]")
    for area in layout.areas:
        box = [area.box.left, area.box.top, area.box.width, area.box.height]
        numbers = json.dumps(area.points if area.shape == "polygon" else box)
        lines.append(
            f"{json.dumps(area.name, ensure_ascii=False)} = {{ {area.shape} = {numbers} }}"
        )
    with atomic_write(path) as file:
        file.write("\n".join([*lines, ""]).encode())


def areas_path(data: Path) -> Path:
    """Where the areas of a file of traces are looked for."""
    return data.with_name(f"{Path(unpacked_name(data.name)).stem}.areas.toml")


def has_quoted_cells(source: Source) -> bool:
    """OGAMA never quotes, and its texts may hold a lone quote; a spreadsheet's copy may quote."""
    return bool(re.search(r'(?<![^\t;,\n])"[^"\t\n]*"(?![^\t;,\n])', source.head))


def _toml_area(source: Source, name: str, described: Any) -> Area:
    if not isinstance(described, dict) or len(described) != 1 or min(described) not in SHAPES:
        raise source.error(f"the area {name!r} needs one of {', '.join(SHAPES)}, {_EXAMPLE}")
    ((shape, value),) = described.items()
    if shape == "polygon":
        corners = [_numbers(each, 2) for each in value] if isinstance(value, list) else []
        if len(corners) < 3 or not all(corners):
            raise source.error(f"the polygon {name!r} needs three or more corners, each [x, y].")
        return _checked(source, Area(name, shape, tuple((x, y) for x, y in corners)))
    numbers = _numbers(value, 4)
    if not numbers or min(numbers[2:]) <= 0:
        raise source.error(f"the {shape} {name!r} needs [left, top, width, height], sizes above 0.")
    left, top, width, height = numbers
    return _checked(source, Area.in_box(name, Box(left, top, left + width, top + height), shape))


def _numbers(value: Any, count: int) -> list[float]:
    """`value` if it is so many plain numbers, else nothing."""
    sound = isinstance(value, list) and len(value) == count
    if sound and all(type(each) in (int, float) and abs(each) < 1e12 for each in value):
        return [float(each) for each in value]
    return []


def _read_ogama(source: Source) -> dict[str, Layout]:
    table = read_columns(
        source, Roles({**_OGAMA, "slide": ["SlideNr"]}), quotes=has_quoted_cells(source)
    )
    numbers = table.numbers("slide") if "slide" in table.columns else np.zeros(len(table.lines))
    columns = [[each.values[code] for code in each.codes] for each in map(table.require, _OGAMA)]
    slides: dict[str, list[Area]] = {}
    rows = zip(table.lines.tolist(), np.nan_to_num(numbers).tolist(), *columns, strict=True)
    for line, number, trial, name, kind, text in rows:
        if (shape := _OGAMA_SHAPES.get(kind.lower())) is None:
            raise source.error(f"ShapeType is Rectangle, Ellipse or Polyline, not {kind!r}.", line)
        points = tuple((_ogama_number(x), _ogama_number(y)) for x, y in _OGAMA_POINT.findall(text))
        whole = len(points) == text.count(":") >= (3 if shape == "polygon" else 4)
        if not whole or any(math.isnan(x + y) for x, y in points):
            raise source.error("ShapePts must list the corners, as in P0:(10.0;20.0) P1:…", line)
        area = _checked(source, Area(name, shape, points), line)
        slides.setdefault(trial, [])  # its first slide may have no areas
        slides.setdefault(slide_name(trial, int(number)), []).append(area)
    if not slides:
        raise source.error("the AOI table lists no area.")
    return {slide: Layout(tuple(areas)) for slide, areas in slides.items()}


def _ogama_number(text: str) -> float:
    """OGAMA writes one or two decimals, so the last mark is the decimal one in any locale."""
    if (match := _OGAMA_NUMBER.fullmatch(re.sub(r"[\s']", "", text))) is None:
        return math.nan
    return float(f"{re.sub('[.,]', '', match[1])}.{match[2] or 0}")


def _checked(source: Source, area: Area, line: int | None = None) -> Area:
    if area.name in ("", OUTSIDE):
        raise source.error(f"an area needs a name, and not {OUTSIDE!r}, which is the rest.", line)
    if not area.box.width or not area.box.height:
        raise source.error(f"the area {area.name!r} has no width or no height.", line)
    return area
