"""Process-wide settings, which only entry points change, and the release of freed memory."""

import ctypes
import gc
import logging
import os
import platform
import warnings
from functools import cache

import cv2
from threadpoolctl import threadpool_limits

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_ARENA_MAX = -8  # The parameter of `mallopt`, from glibc's malloc.h.


@cache
def configure_process() -> None:
    """Limit OpenCV and BLAS to one thread and glibc to one malloc arena, and silence Dask's client.

    The settings are permanent, and repeated calls do nothing. Only the entry point of a process that this
    package owns calls this, before it starts threads: the command, or a worker. Library functions leave their
    host's settings alone.
    """
    # The arrays are small, so the threads of OpenCV and BLAS would only spin on cores that the codecs need.
    cv2.setNumThreads(1)
    threadpool_limits(1)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For SciPy's copy of OpenBLAS, which is loaded later.
    if _GLIBC:
        # By default each new thread gets its own arena, and glibc never trims the top of those.
        _GLIBC.mallopt(M_ARENA_MAX, 1)
    # Dask's client logs a traceback for each failure that is reported as a one-line ClusterError. It also
    # warns about large tasks, and the plan of a long recording is one.
    logging.getLogger("distributed.client").disabled = True
    warnings.filterwarnings("ignore", "Sending large graph", UserWarning)


def collect_garbage() -> None:
    """Free a finished task's page caches, which are in reference cycles, and then trim the heap."""
    gc.collect()
    trim_heap()


def trim_heap() -> None:
    """Return freed memory, such as that of a closed encoder, to the operating system. Requires glibc."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
