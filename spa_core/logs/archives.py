"""Compressed files and zip archives, known by their first bytes and unpacked as they are read."""

import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import PurePosixPath
from typing import IO, NamedTuple, cast

from spa_core.errors import InputError

GZIP = b"\x1f\x8b"
ZIP = (b"PK\x03\x04", b"PK\x05\x06")
"""How a zip archive starts, and an empty one. Most workbooks are zip archives too."""
_SUFFIXES = re.compile(r"(\.(gz|gzip|bz2|xz|zst|zstd|zip))+$", re.IGNORECASE)
_NOT_LOGS = re.compile(
    r"(readme|licen[cs]e|copying)(\..*)?|thumbs\.db|desktop\.ini|__macosx|~\$.*|.*\.md"
    r"|.*\.(db|sqlite3?)-(wal|shm|journal)|\._.*|\.(?!.*hist).*"
    r"|_success|_(common_)?metadata|_(started|committed)_.*|_temporary",
    re.IGNORECASE,
)
_OFFICE_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}


class Compression(NamedTuple):
    """A way of compressing one stream of bytes."""

    name: str
    start: bytes
    """A regular expression for the first bytes."""
    module: str
    """The library, which is imported only when a file needs it."""

    def unpack(self, file: IO[bytes]) -> IO[bytes]:
        """The decompressed bytes of `file`, as a file."""
        try:
            library = import_module(self.module)
        except ImportError:
            raise InputError(
                f"This Python lacks the module {self.module}. Unpack the {self.name} file first."
            ) from None
        if self.name == "Zstandard":  # by default it refuses what `zstd --long=31` writes
            window = library.DecompressionParameter.window_log_max
            return cast(IO[bytes], library.open(file, options={window: window.bounds()[1]}))
        return cast(IO[bytes], library.open(file))


_COMPRESSIONS = [
    Compression("gzip", GZIP, "gzip"),
    Compression("bzip2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", "bz2"),
    Compression("xz", rb"\xfd7zXZ\0", "lzma"),
    Compression(
        "Zstandard",
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd starts with a frame to be skipped
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    ),
]


def compression_of(start: bytes) -> Compression | None:
    """The compression of a file that starts with these bytes, if it has any."""
    return next((each for each in _COMPRESSIONS if re.match(each.start, start)), None)


def unpacked_name(name: str) -> str:
    """A file's name without the endings that compression gave it.

    >>> unpacked_name("clicks.csv.zst")
    'clicks.csv'
    """
    return _SUFFIXES.sub("", name)


def may_be_log(name: str) -> bool:
    """False for what comes along with logs in a folder or an archive, such as a README."""
    return not _NOT_LOGS.fullmatch(name)


def logs_among(members: Sequence[str]) -> list[str]:
    """The files of a zip archive that may be logs; none if the archive is an office document."""
    if not _OFFICE_PARTS.isdisjoint(members):
        return []
    return [
        name
        for name in dict.fromkeys(members)
        if not name.endswith("/") and all(map(may_be_log, PurePosixPath(name).parts))
    ]


def is_office_document(start: bytes, members: Sequence[str]) -> bool:
    """Whether a file with this start, and these members if it is a zip archive, is one."""
    return start.startswith(b"\xd0\xcf\x11\xe0") or not _OFFICE_PARTS.isdisjoint(members)


@contextmanager
def readable(name: str, archive: str = "gzip") -> Iterator[None]:
    """Turn the ways in which reading a file fails into messages. `archive` names its packing."""
    try:
        yield
    except EOFError:
        raise InputError(f"{name}: the {archive} archive is cut short. Copy it again.") from None
    except Exception as error:
        if isinstance(error, OSError) and (error.errno or type(error).__module__ == "io"):
            raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
        # By name, since each of these is from a library that may not have been imported.
        unpacking = type(error).__name__ in ("LZMAError", "ZstdError", "BadZipFile")
        if unpacking and "not enough memory" in str(error):
            raise MemoryError from None
        if unpacking or isinstance(error, OSError | zlib.error):
            raise InputError(f"{name}: the {archive} archive is damaged ({error}).") from None
        raise
