"""Data frames: pandas', polars', and any other that Arrow takes. Importing this needs pyarrow."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any

import pyarrow as pa

from spa_core.logs.batch import Batch
from spa_core.logs.cells import cell_text
from spa_core.logs.formats import arrow
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import Source


def frame_batches(source: Source, frame: Any, options: ReadOptions) -> Iterator[Batch]:
    """The events in a frame, which is not changed."""
    table = _from_pandas(frame) if hasattr(frame, "iloc") else _from_arrow(source, frame)
    arrow.check_rows(source, len(table), options)

    def array(start: int, end: int, path: arrow.FieldPath) -> Any:
        return table.column(path.column)[start:end].combine_chunks()

    def pieces() -> Iterator[arrow.Piece]:
        starts = [0, *range(arrow.FIRST_ROWS, len(table), arrow.ROWS_AT_ONCE)]
        for start, end in pairwise([*starts, len(table)] if len(table) else []):
            source.progress(start / len(table))
            yield arrow.Piece(end - start, cache(partial(array, start, end)))

    return arrow.arrow_batches(source, table.schema, pieces, options)


def _from_arrow(source: Source, frame: Any) -> Any:
    """Arrow has no integers of 128 bits, so those of polars come as their text."""
    if type(frame).__module__.startswith("polars."):
        wide = [name for name, kind in frame.schema.items() if "Int128" in str(kind)]
        frame = frame.with_columns(frame[name].cast(_as_text(frame[name].dtype)) for name in wide)
    try:
        return pa.table(frame)
    except pa.ArrowException as error:
        raise source.error(
            f"a column has a type that Arrow lacks ({error}). Drop it, or make it text."
        ) from None


def _as_text(kind: Any) -> Any:
    """A type of polars, with text in place of each 128-bit integer within it."""
    import polars as pl

    if isinstance(kind, pl.Struct):
        return pl.Struct({field.name: _as_text(field.dtype) for field in kind.fields})
    if isinstance(kind, pl.List | pl.Array):
        return pl.List(_as_text(kind.inner))
    return pl.String if str(kind).endswith("Int128") else kind


def _from_pandas(frame: Any) -> Any:
    """Named levels of the index are columns too, and a column may hold values of mixed types."""
    columns = [(name, frame.iloc[:, at]) for at, name in enumerate(frame.columns)]
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and values.inferred_type in ("datetime64", "datetime", "date", "period"):
            columns.append((arrow.index_name(list(frame.columns)), values))
        elif name is not None and name not in frame.columns:
            columns.append((name, values))
    arrays = []
    for _, values in columns:
        try:
            arrays.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError):
            texts = zip(map(cell_text, values), values.isna(), strict=True)
            arrays.append(pa.array([None if missing else text for text, missing in texts]))
    return pa.table(arrays, [str(name) for name, _ in columns])
