"""How kernels are compiled and cached."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

from reale.files import digest, source_digest

# No test for zero in each division, and no reference counts, which means that kernels cannot allocate.
OPTIONS = {"error_model": "numpy", "_nrt": False}

inner: Callable[[Any], Any] = register_jitable(forceinline=True, no_cfunc_wrapper=True, **OPTIONS)
"""Marks a function that only compiled code calls."""


def compiled(function: Callable[..., Any], *parts: Callable[..., Any], variant: str = "") -> Callable[..., Any]:
    """Compile an entry point on first use, and keep the machine code on disk.

    Numba notices edits only to the function's own file, and would go on running stale copies of what it
    calls. So the name that it is cached under covers the shared kernels, its `parts` and its `variant`.
    """
    sources = [Path(inspect.getfile(part)) for part in (function, *parts)]
    names = [part.__name__ for part in parts]
    version = digest([source_digest(Path(__file__).parent, *sources), names, variant])
    function.__qualname__ = f"{function.__name__}_{version}"
    return numba.njit(function, cache=True, nogil=True, no_cfunc_wrapper=True, **OPTIONS)
