"""Tables in Arrow's columns, which is how Parquet files and data frames are read.

Importing this needs pyarrow, an optional extra.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spa_core.logs import limits
from spa_core.logs.batch import Batch
from spa_core.logs.cells import TypedCells, cell_text, cell_texts
from spa_core.logs.formats import table
from spa_core.logs.formats.periods import period_frequency, period_starts
from spa_core.logs.log import Column
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import Source
from spa_core.logs.tables.roles import ColumnError
from spa_core.logs.tables.rows import RowBatch

FIRST_ROWS = 4096
"""The size of the first piece of a table, of which every column may be looked at."""
ROWS_AT_ONCE = 1 << 18
_RECORDS_AT_ONCE = 512
_UNNAMED_INDEX = "__index_level_"
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_PLAUSIBLE_SECONDS = (-6e10, 2.5e11)  # the years 1 and 9999 stand for "never"


class FieldPath(NamedTuple):
    """A column, or a field within one."""

    column: int
    """Its place in the table, since columns may share a name."""
    names: tuple[str, ...]
    """The column's name, then the names of the fields within it."""


class Piece(NamedTuple):
    """Some rows of a table. A column is read only when it is asked for."""

    rows: int
    array: Callable[[FieldPath], Any]
    """The column that a path starts with. It need hold no field but the path's."""


_Reader = Callable[[Piece], Sequence[str]]


class ArrowCells(TypedCells):
    """The cells of an Arrow array."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def coded(self) -> tuple[NDArray[np.int32], Sequence[str]]:
        array = self._array
        if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
            return Column.of(_texts(array))
        categories = pa.types.is_dictionary(array.type)
        encoded = pc.dictionary_encode(array.indices if categories else array, "encode")
        values = array.dictionary.take(encoded.dictionary) if categories else encoded.dictionary
        codes, texts = encoded.indices.to_numpy(), _texts(values)
        if values.null_count or pa.types.is_floating(values.type):  # two values may spell alike
            merged, texts = Column.of(texts)
            codes = merged[codes]
        return codes, texts

    def seconds(self) -> NDArray[np.float64] | None:
        if not pa.types.is_timestamp(self._array.type) or _are_dates(self._array):
            return None
        ticks = _TICKS[self._array.type.unit]
        whole, part = np.divmod(self._array.cast(pa.int64()).fill_null(0).to_numpy(), ticks)
        if whole.min() < _PLAUSIBLE_SECONDS[0] or whole.max() > _PLAUSIBLE_SECONDS[1]:
            return None
        missing = self._array.is_null().to_numpy(zero_copy_only=False)
        return np.where(missing, np.nan, whole + part / ticks)

    def numbers(self) -> NDArray[np.float64] | None:
        if not pa.types.is_integer(self._array.type) and self._array.type != pa.float64():
            return None
        return np.asarray(self._array.to_numpy(zero_copy_only=False), np.float64)

    def take(self, rows: NDArray[np.intp]) -> "ArrowCells":
        return ArrowCells(self._array.take(rows))


def arrow_batches(
    source: Source, schema: Any, pieces: Callable[[], Iterator[Piece]], options: ReadOptions
) -> Iterator[Batch]:
    """The events in a table. `pieces` goes through its rows from the start."""
    source.unit = "row"
    paths = [each for at, field in enumerate(schema) for each in _paths(field, FieldPath(at, ()))]
    if len(paths) > limits.COLUMNS:
        raise source.error(f"more columns than the limit of {limits.COLUMNS:,}.")
    paths = [(path, field) for path, field in paths if not _is_row_number(field)]
    flat = {path: field for path, field in paths if not _is_list(field.type)}
    batches = table.batches(source, _rows(source, flat, pieces()), options)
    try:
        first = [next(batches, Batch())]
    except ColumnError:
        if len(flat) == len(paths):
            raise
        # The events may be in a list, and the reader of JSON knows how to find those.
        source.report.columns.clear()
        records = source.converted(_json_lines(source, schema.names, pieces()))
        first, batches = [], table.JSON_LINES.read(records, options)
    yield from chain(first, batches)


def check_rows(source: Source, rows: int, options: ReadOptions) -> None:
    """Refuse at once a table that is known to have too many rows."""
    if rows * source.sampled > limits.EVENTS * (1.2 if options.sample_users else 1):
        raise source.error(
            f"its {rows:,} rows give more events than the limit of {limits.EVENTS:,}. "
            f"{limits.ADVICE}"
        )


def index_name(names: Sequence[Any]) -> str:
    """What an unnamed index of times is called, beside columns with these names."""
    return "index" if "timestamp" in names else "timestamp"


def _paths(field: Any, above: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    path = FieldPath(above.column, (*above.names, field.name))
    if pa.types.is_struct(field.type):
        for inner in field.type:
            yield from _paths(inner, path)
    else:
        yield path, field


def _is_row_number(field: Any) -> bool:
    """Whether it is an unnamed index of pandas' that holds no times."""
    is_time = pa.types.is_timestamp(field.type) or pa.types.is_date(field.type)
    return field.name.startswith(_UNNAMED_INDEX) and not (is_time or period_frequency(field))


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_nested(kind)) and not _is_keyed(kind)


def _is_keyed(kind: Any) -> bool:
    """Whether it is a map, or a list of keys with values, as GA4 has."""
    if not (pa.types.is_list(kind) or pa.types.is_large_list(kind)):
        return bool(pa.types.is_map(kind))
    return bool(pa.types.is_struct(kind.value_type) and kind.value_type.names == ["key", "value"])


def _entries(array: Any) -> tuple[Any, Any, NDArray[np.int64]]:
    """The keys and the values in a column of maps, and the row of each."""
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    keys, values = array.flatten().flatten()
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    return _without_views(keys), values, np.repeat(np.arange(len(array)), lengths)


def _looked_up(array: Any, key: Any) -> Any:
    """Each row's value under a key. Of a value with a field per type, the one that is set."""
    keys, values, rows = _entries(array)
    found = np.flatnonzero(pc.equal(keys, key).fill_null(False).to_numpy(zero_copy_only=False))
    places = np.full(len(array), -1)
    places[rows[found]] = found
    wanted = pa.array(places, mask=places < 0)
    if not pa.types.is_struct(values.type):
        return _without_views(values).take(wanted)
    named = zip(values.type.names, values.flatten(), strict=True)
    fields = [_without_views(each).take(wanted) for name, each in named if "set_" not in name]
    filled = [each for each in fields if each.null_count < len(each)] or [pa.nulls(len(array))]
    if len(filled) == 1:
        return filled[0]
    texts = zip(*map(ArrowCells, filled), strict=True)
    return pa.array([next(filter(None, each), "") for each in texts])


def _rows(
    source: Source, fields: dict[FieldPath, Any], pieces: Iterator[Piece]
) -> Iterator[RowBatch]:
    """A struct's fields and a map's keys are columns too, named as in `properties.page`."""
    maps = [path for path, field in fields.items() if _is_keyed(field.type)]
    columns: dict[tuple[int, str], _Reader] = {}
    names = [path.names[0] for path in fields]
    for path, field in fields.items():
        name = index_name(names) if field.name.startswith(_UNNAMED_INDEX) else ".".join(path.names)
        if frequency := period_frequency(field):
            columns[path.column, name] = partial(_periods, path, frequency)
        elif path not in maps:
            columns[path.column, name] = partial(_cells, path, None)
    for name, text in source.partition.items():
        if name not in names:
            columns[-1, name] = partial(_constant, text)
    done = 0
    for piece in pieces:
        for path in maps:
            keys = _entries(_field(piece, path))[0].drop_null().unique()
            for key in keys[: limits.COLUMNS].to_pylist():
                if len(columns) < limits.COLUMNS:
                    name = ".".join([*path.names, str(key)])
                    columns.setdefault((path.column, name), partial(_cells, path, key))
        header, lines = tuple(name for _, name in columns), range(done + 1, done + piece.rows + 1)
        yield RowBatch(header, lines, _read_once(list(columns.values()), piece), bool(maps))
        done += piece.rows


def _read_once(readers: list[_Reader], piece: Piece) -> Callable[[int], Sequence[str]]:
    return cache(lambda index: readers[index](piece))


def _constant(text: str, piece: Piece) -> Sequence[str]:
    return ArrowCells(pa.DictionaryArray.from_arrays(np.zeros(piece.rows, np.int8), [text]))


def _cells(path: FieldPath, key: Any, piece: Piece) -> Sequence[str]:
    array = _field(piece, path)
    return ArrowCells(array if key is None else _looked_up(array, key))


def _periods(path: FieldPath, frequency: str, piece: Piece) -> Sequence[str]:
    return ArrowCells(period_starts(_field(piece, path), frequency))


def _field(piece: Piece, path: FieldPath) -> Any:
    array = piece.array(path)
    inner = list(path.names[1:])
    return _without_views(pc.struct_field(array, inner) if inner else array)


def _without_views(array: Any) -> Any:
    """polars stores strings in a form that few of Arrow's functions take."""
    if pa.types.is_dictionary(array.type):
        values = _without_views(array.dictionary)
        return pa.DictionaryArray.from_arrays(array.indices, values, safe=False)
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    return array.cast(pa.large_binary()) if pa.types.is_binary_view(array.type) else array


def _are_dates(timestamps: Any) -> bool:
    """pandas keeps a date as the timestamp of its midnight."""
    ticks = timestamps.cast(pa.int64()).drop_null().to_numpy()
    day = 86400 * _TICKS[timestamps.type.unit]
    return not (timestamps.type.tz or (ticks[:1] % day).any() or (ticks % day).any())


def _texts(array: Any) -> Sequence[str]:
    kind = array.type
    if pa.types.is_timestamp(kind):
        array = array.cast(pa.date32() if _are_dates(array) else pa.timestamp(kind.unit))
        array = pc.binary_join_element_wise(array.cast(pa.string()), "Z" if kind.tz else "", "")
    elif pa.types.is_date(kind) or pa.types.is_time(kind) or pa.types.is_integer(kind):
        array = array.cast(pa.string())
    elif kind == pa.float32():  # through text, so that 0.1 stays 0.1
        array = array.cast(pa.string()).cast(pa.float64())
    if array.type in (pa.string(), pa.large_string()):
        return list(array.fill_null("").to_numpy(zero_copy_only=False).tolist())
    return cell_texts(array.to_pylist())


def _json_lines(source: Source, names: Sequence[str], pieces: Iterator[Piece]) -> Iterator[bytes]:
    encode = json.JSONEncoder(default=cell_text).encode
    for piece in pieces:
        arrays = [piece.array(FieldPath(at, (name,))) for at, name in enumerate(names)]
        whole = pa.record_batch(arrays, names)
        for start in range(0, piece.rows, _RECORDS_AT_ONCE):
            records = whole.slice(start, _RECORDS_AT_ONCE).to_pylist(maps_as_pydicts="lossy")
            lines = (encode({**source.partition, **_tidied(each)}) for each in records)
            yield "\n".join([*lines, ""]).encode()


def _tidied(value: Any) -> Any:
    """A record with its floats spelled as in any other cell."""
    if isinstance(value, dict):
        return {cell_text(key): _tidied(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_tidied, value))
    return cell_text(value) if isinstance(value, float) else value
