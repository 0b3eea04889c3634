"""Parquet files. Only the columns that are used are read, a piece at a time."""

import io
import os
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from typing import IO, TYPE_CHECKING, Any

from spa_core.extras import require
from spa_core.logs import limits
from spa_core.logs.batch import Batch, Format
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import Source

if TYPE_CHECKING:
    from spa_core.logs.formats.arrow import FieldPath, Piece

_BUFFER_BYTES = 1 << 20


def _read(source: Source, options: ReadOptions) -> Iterator[Batch]:
    require("pyarrow", "Parquet files")
    import pyarrow as pa

    from spa_core.logs.formats import arrow

    try:
        file = _ParquetFile(source)
        if options.start_only is None:
            arrow.check_rows(source, file.rows, options)
        yield from arrow.arrow_batches(source, file.schema, file.pieces, options)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise source.error(
            f"cannot read it as Parquet ({str(error).strip()[:200]}). "
            "It may be cut short or damaged: copy it again."
        ) from None


class _ParquetFile:
    """Reads each column on its own, since which ones are needed shows only as reading goes."""

    def __init__(self, source: Source) -> None:
        import pyarrow.parquet as pq

        self._source = source
        stream = source.cleanup.enter_context(source.on_disk.open("rb"))
        try:
            metadata, self._has_wide_integers = pq.read_metadata(stream), False
        except NotImplementedError:
            metadata, self._has_wide_integers = pq.read_metadata(_plain_footer(stream)), True
        self.rows: int = metadata.num_rows
        self.schema = metadata.schema.to_arrow_schema()
        self._file = pq.ParquetFile(
            stream,
            metadata=metadata,
            read_dictionary=[
                each.path
                for each in metadata.schema
                if each.physical_type == "BYTE_ARRAY" and each.path in self.schema.names
            ],
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's far dates wrap around
        )
        self._cursors: dict[FieldPath, tuple[int, int, Iterator[Any], Any]] = {}
        """For each column: the row group, the number of the batch in it, the rest, that batch."""
        self._done = self._bytes = 0
        source.share = lambda: self._done / max(self.rows, 1)

    def pieces(self) -> Iterator["Piece"]:
        from spa_core.logs.formats.arrow import FIRST_ROWS, ROWS_AT_ONCE, Piece

        self._done = 0
        for group in range(self._file.num_row_groups):
            rows = self._file.metadata.row_group(group).num_rows
            skipped = 0 if self._done else min(rows, FIRST_ROWS)
            if skipped:
                self._done += skipped
                yield Piece(skipped, cache(partial(self._first, group, skipped)))
            for number, start in enumerate(range(0, rows, ROWS_AT_ONCE)):
                if count := min(ROWS_AT_ONCE, rows - start) - skipped:
                    self._done += count
                    self._source.progress(self._source.share())
                    yield Piece(count, partial(self._array, group, number, skipped))
                skipped = 0

    def _first(self, group: int, rows: int, path: "FieldPath") -> Any:
        return next(self._batches(group, rows, path))

    def _array(self, group: int, number: int, skipped: int, path: "FieldPath") -> Any:
        from spa_core.logs.formats.arrow import ROWS_AT_ONCE

        at_group, at, rest, array = self._cursors.get(path, (-1, -1, iter(()), None))
        if at_group != group or at > number:
            at, rest = -1, self._batches(group, ROWS_AT_ONCE, path)
        if at < number:
            array = next(islice(rest, number - at - 1, None))
        self._cursors[path] = group, number, rest, array
        return array[skipped:]

    def _batches(self, group: int, size: int, path: "FieldPath") -> Iterator[Any]:
        source, namesakes = self._source, self.schema.get_all_field_indices(path.names[0])
        name = path.names[0] if len(namesakes) > 1 else ".".join(path.names)
        for batch in self._file.iter_batches(size, [group], [name], use_threads=False):
            places = batch.schema.get_all_field_indices(path.names[0])
            array = batch.column(places[namesakes.index(path.column)])
            # A dictionary comes again with each batch, and is not counted again.
            self._bytes += getattr(array, "indices", array).nbytes
            limits.check_bytes(source.name, self._bytes, sampled=source.sampled)
            yield _as_integers(array) if self._has_wide_integers else array


def _plain_footer(file: IO[bytes]) -> IO[bytes]:
    """A file's footer without Arrow's own types, among which polars puts its 128-bit integers.

    pyarrow refuses the whole file for one of those. Parquet's types say enough without them.
    """
    file.seek(-8, os.SEEK_END)
    file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
    return io.BytesIO(b"PAR1" + file.read().replace(b"ARROW:schema", b"ARROW:unused"))


def _as_integers(array: Any) -> Any:
    """A column of 16 bytes to a cell as the text of its integers; any other as it is."""
    import pyarrow as pa

    if array.type != pa.binary(16):
        return array
    cells = array.to_pylist()
    texts = [each and str(int.from_bytes(each, "little", signed=True)) for each in cells]
    return pa.array(texts, pa.string())


PARQUET = Format(
    "parquet",
    lambda source, options: source.head_bytes.startswith((b"PAR1\x15", b"PAR1\x19", b"PARE\x1c")),
    _read,
    followable=False,
)
