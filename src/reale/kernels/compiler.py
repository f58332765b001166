"""How kernels are compiled and cached."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from reale.files import digest, source_digest

Array = np.ndarray

# No test for zero in each division, and no reference counts, which means that kernels cannot allocate.
OPTIONS = {"error_model": "numpy", "_nrt": False}

inner: Callable[[Any], Any] = register_jitable(forceinline=True, no_cfunc_wrapper=True, **OPTIONS)
"""Marks a function that only compiled code calls."""


def compiled(function: Callable[..., Any], *parts: Callable[..., Any], variant: str = "") -> Callable[..., Any]:
    """Compile an entry point on first use, and keep the machine code on disk if any cache folder is writable.

    Numba notices edits only to the function's own file, and would go on running stale copies of what it
    calls. So the name that it is cached under covers the shared kernels, its `variant`, and the folders of the
    function and of its `parts`.
    """
    folders = {Path(inspect.getfile(part)).parent for part in (compiled, function, *parts)}
    names = [f"{part.__module__}.{part.__name__}" for part in parts]
    function.__qualname__ = f"{function.__name__}_{digest([sorted(map(_code_of, folders)), names, variant])}"
    kernel = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **OPTIONS)
    with suppress(RuntimeError):
        kernel.enable_caching()
    return kernel


_code_of = cache(source_digest)
