"""Giving memory back to the system sooner than the C library would. It does nothing off Linux."""

import ctypes
import mmap
import sys

from spa_core.compiler import Array

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def release(data: Array) -> None:
    """Give back the whole pages of some bytes that will never be read again."""
    if _LIBC is not None:
        skipped = -data.ctypes.data % mmap.PAGESIZE
        size = max(len(data) - skipped, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        start = ctypes.c_void_p(data.ctypes.data + skipped)
        _LIBC.madvise(start, ctypes.c_size_t(size), mmap.MADV_DONTNEED)


def release_large_arrays_when_freed() -> None:
    """Set this for the whole process. glibc would keep the arrays that models have outgrown."""
    if set_option := getattr(_LIBC, "mallopt", None):
        set_option(_M_MMAP_THRESHOLD, 2 << 20)
        set_option(_M_TRIM_THRESHOLD, 8 << 20)  # it no longer adapts once the other is set
