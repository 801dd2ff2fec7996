"""How numerical loops are compiled, and where the machine code is kept."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba

from regressors.sources import source_digest

_settings: Any = numba.config
_njit: Any = numba.njit

Function = TypeVar("Function", bound=Callable[..., Any])


def equation(function: Function) -> Function:
    """Mark a small function that kernels call."""
    return _njit(error_model="numpy", forceinline=True)(function)


def kernel(function: Function) -> Function:
    """Compile a loop on its first call, and keep the result for later processes.

    numba notices edits to a function's own file only, so it would go on running the old form of
    an equation that lives in another. The cache folder is therefore named after all the source
    that the kernel can call. It lies in the user's cache, which also serves read-only installs.
    Where that cannot be written, as in some containers, each process compiles for itself.
    """
    previous = _settings.CACHE_DIR
    root = previous or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    digest = source_digest([Path(inspect.getfile(function))])
    _settings.CACHE_DIR = folder = str(Path(root, "modelbold", digest))
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    try:
        return _njit(cache=os.access(folder, os.W_OK), error_model="numpy")(function)
    finally:
        _settings.CACHE_DIR = previous
