"""How kernels are compiled, cached and called, and how their tables are declared."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
import platformdirs
from numpy.typing import NDArray

from livesysid.schema import limits

Floats = NDArray[np.float64]
Table = NDArray[Any]
"""An array of rows. A plain class with annotated fields declares the row."""
Index = Annotated[int, "unsigned"]
"""A position in an array. Being unsigned, it spares kernels the test for a negative index."""

Function = TypeVar("Function", bound=Callable[..., Any])
_NUMBERS: dict[type, type] = {float: np.float64, int: np.int64, bool: np.bool_}

# Kernels allocate nothing, so they run without reference counts, which would cost more than the arithmetic.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_PIECE: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


@cache
def dtype_of(row: type) -> np.dtype[Any]:
    """Of a number's type, or of a row's class."""
    if row in _NUMBERS:
        return np.dtype(_NUMBERS[row])
    plain, hints = get_type_hints(row), get_type_hints(row, include_extras=True)
    fields = [(name, np.uint32 if hint == Index else _NUMBERS[plain[name]]) for name, hint in hints.items()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


def table(row: type, *shape: int) -> Table:
    return np.zeros(shape, dtype_of(row))


def table_of(row: type, rows: list[dict[str, Any]]) -> Table:
    """A field that a row leaves out is 0."""
    blank = dict.fromkeys(dtype_of(row).names or (), 0)
    return np.array([tuple((blank | fields).values()) for fields in rows], dtype_of(row))


def kernel(function: Function) -> Function:
    """A piece of an entry point. It is inlined, since passing tuples of arrays costs more than most pieces do."""
    return cast(Function, numba.njit(**_PIECE)(function))


def view(function: Function) -> Function:
    """A kernel that Numba itself inlines, so that it is not also compiled alone.

    It suits one that only calls others. Without reference counts, no other kind may return part of an array.
    """
    return cast(Function, numba.njit(inline="always")(function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered so that they vectorise. NaN and Infinity keep their meaning."""
    return cast(Function, numba.njit(fastmath={"reassoc", "contract"}, **_PIECE)(function))


@kernel
def copy(target: Floats, source: Floats) -> None:
    into, values = target.flat, source.flat
    for i in range(target.size):
        into[i] = values[i]


def in_python(function: Function) -> Function:
    """A kernel that calls no other, as a plain function."""
    return cast(Function, cast(Any, function).py_func)


@cache
def _cache_folder() -> str:
    # Numba notices a change only in the entry point's own file, so the folder is named after all the sources.
    # The schema's limits are compiled in too. Nor does Numba's own key tell whether bounds are checked.
    sources = [path for package in (__file__, limits.__file__) for path in sorted(Path(package).parent.rglob("*.py"))]
    stamp = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    stamp.update(b"checked" if cast(Any, numba.config).BOUNDSCHECK else b"")
    base = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("livesysid")
    return str(Path(base, stamp.hexdigest()[:16]))


def entry(function: Function) -> Function:
    """A kernel that Python calls, compiled on first use and kept on disk. It releases the GIL.

    Later calls skip Numba's check of the argument types, which takes longer than a small model's update.
    So callers must always pass C-ordered arrays of the same types.
    """
    config: Any = numba.config
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    users, config.CACHE_DIR = config.CACHE_DIR, _cache_folder()
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        dispatcher.enable_caching()
    config.CACHE_DIR = users
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, call)
